// Serves the skills in a folder with the real TypeScript SDK, for `skills.rs`. It prints its URL when it listens.

import { once } from "node:events";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { loadSkills } from "@modelcontextprotocol/server/ext/skills/node";

// The folder is read for each request, so that a test can change it.
async function build() {
  const skills = await loadSkills(process.argv[2], { pageSize: 1 });
  const server = new McpServer({ name: "desk", version: "1.0.0" }, { extensions: [skills] });
  server.registerTool("read", { description: "Reads a ticket" }, () => ({ content: [] }));
  return server;
}

const listener = createServer(toNodeHandler(createMcpHandler(build))).listen(0, "127.0.0.1");
await once(listener, "listening");
console.log(`http://127.0.0.1:${listener.address().port}/mcp`);
