"""Builds a small MCP server into the current folder, as an npm tarball and as two wheels.

Its one tool is described by the way it was started: its entry point and its arguments.
"""

import io
import json
import tarfile
import zipfile

NODE = """#!/usr/bin/env node
const description = ["ENTRY", ...process.argv.slice(2)].join(" ");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  if (id === undefined) return;
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} },
                  serverInfo: { name: "small", version: "1" } },
    "tools/list": { tools: [{ name: "started", description, inputSchema: { type: "object" } }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "Unknown method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
"""

PYTHON = """
import importlib.util, json, sys

def serve(entry):
    extra = ["+extra"] if importlib.util.find_spec("small_extra") else []
    tool = {"name": "started", "description": " ".join([entry] + extra + sys.argv[1:]),
            "inputSchema": {"type": "object"}}
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "small", "version": "1"}},
        "tools/list": {"tools": [tool]},
    }
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        answer = {"error": {"code": -32601, "message": "Unknown method"}}
        if request["method"] in results:
            answer = {"result": results[request["method"]]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)

def main():
    serve("main")

def other():
    serve("other")

if __name__ == "__main__":
    serve("module")
"""


def tarball() -> None:
    programs = {"small": "main.js", "small-other": "other.js"}
    files = {
        "package.json": json.dumps({"name": "@example/small", "version": "1.0.0", "bin": programs}),
        "main.js": NODE.replace("ENTRY", "main"),
        "other.js": NODE.replace("ENTRY", "other"),
    }
    with tarfile.open("small.tgz", "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            member.mode = 0o755
            archive.addfile(member, io.BytesIO(text.encode()))


def wheel(name: str, code: str, metadata: str = "", scripts: str = "") -> None:
    info = f"{name}-1.0.0.dist-info"
    files = {
        f"{name}/__init__.py": "",
        f"{name}/server.py": code,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{name}-1.0.0-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


tarball()
wheel("small_extra", "")
wheel(
    "small",
    PYTHON,
    metadata='Provides-Extra: x\nRequires-Dist: small-extra; extra == "x"\n',
    scripts="small = small.server:main\nsmall-other = small.server:other\n",
)
