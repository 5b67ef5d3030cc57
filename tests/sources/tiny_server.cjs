#!/usr/bin/env node
// The counterpart of tiny_server.c, for npm packages.
const fs = require("node:fs");
const process = require("node:process");
const readline = require("node:readline");

function answer({ method, params }) {
  if (method === "initialize") {
    return {
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "tiny", version: "1" },
    };
  }
  const path = params.arguments?.read;
  return {
    content: [],
    structuredContent: {
      program: process.argv[1],
      runtime: process.execPath,
      arguments: process.argv.slice(2),
      environment: process.env,
      folder: process.cwd(),
      file: fs.existsSync(path) ? fs.readFileSync(path, "utf8") : null,
    },
  };
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  if ("id" in request) {
    const reply = { jsonrpc: "2.0", id: request.id, result: answer(request) };
    process.stdout.write(`${JSON.stringify(reply)}\n`);
  }
});
