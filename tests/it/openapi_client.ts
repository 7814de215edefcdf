// A client as a user would write it. `openapi.rs` generates `schema.ts` beside it and compiles both.
// It must need no cast: the document has to describe all that is read here.

import createClient from "openapi-fetch";

import type { paths } from "./schema.js";

type Client = ReturnType<typeof createClient<paths>>;

function found<T>(answer: { data?: T; error?: { detail: string } }): T {
  if (answer.data === undefined) {
    throw new Error(answer.error?.detail);
  }
  return answer.data;
}

async function packages(client: Client): Promise<string[]> {
  const query = { version: "latest" };
  const list = found(await client.GET("/v0.1/servers", { params: { query } }));

  const lines: string[] = [];
  for (const entry of list.servers) {
    for (const item of entry.server.packages ?? []) {
      const variables = (item.environmentVariables ?? []).map((variable) => variable.name);
      const values = (item.packageArguments ?? []).map((argument) => argument.value);
      const words = [item.registryType, item.identifier, item.transport?.type, ...variables, ...values];
      lines.push(words.join(" ").trim());
    }
  }
  return lines;
}

async function tools(client: Client, name: string): Promise<string[]> {
  const route = "/v0.1/x/dev.mcpdex/servers/{name}/observations";
  const list = found(await client.GET(route, { params: { path: { name } } }));

  const lines: string[] = [];
  for (const observation of list.observations) {
    for (const tool of observation.tools ?? []) {
      const parameters = Object.keys(tool.inputSchema?.properties ?? {});
      const isReadOnly: boolean = tool.annotations?.readOnlyHint ?? false;
      lines.push(`${tool.name}(${parameters.join(", ")}) ${isReadOnly}: ${tool.description}`);
    }
    for (const prompt of observation.prompts ?? []) {
      lines.push(`${prompt.name}(${prompt.arguments?.[0]?.name})`);
    }
    for (const resource of observation.resources ?? []) {
      lines.push(resource.uri);
    }
  }
  return lines;
}

async function imports(client: Client): Promise<string[]> {
  const query = { after: 0, expand: true };
  const page = found(await client.GET("/v0.1/x/dev.mcpdex/changes", { params: { query } }));

  const lines: string[] = [];
  for (const { kind, entry } of page.changes) {
    if (kind === "imported" && entry !== undefined) {
      const { server, _meta: meta } = entry;
      const { status } = meta["io.modelcontextprotocol.registry/official"];
      const tool = meta["dev.mcpdex/observations"]?.[0]?.tools?.[0]?.name ?? "-";
      lines.push(`${server.name} ${status} ${server.remotes?.[0]?.type ?? "-"} ${tool}`);
    }
  }
  return lines;
}

async function filtered(client: Client): Promise<string[]> {
  const answer = await client.GET("/v0.1/x/dev.mcpdex/search", {
    params: { query: { packageType: ["npm", "pypi"], sort: "name" } },
  });
  const results = found(answer);

  const npmCount: number = results.facets.packageType?.["npm"] ?? 0;
  return [...results.hits.map((hit) => hit.name), `npm: ${npmCount}`];
}

export async function read(baseUrl: string): Promise<Record<string, string[]>> {
  const client = createClient<paths>({ baseUrl });
  return {
    packages: await packages(client),
    tools: await tools(client, "org.sample/maps"),
    imports: await imports(client),
    filtered: await filtered(client),
  };
}
