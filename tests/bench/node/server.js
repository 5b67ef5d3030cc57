// The hash plugin as a Node server. It loads no package, so that its start is Node's own.
import { createHash } from "node:crypto";
import process from "node:process";
import { createInterface } from "node:readline";

const methods = {
    "initialize": ({ protocolVersion }) => ({
        protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: "hash", version: "1" },
    }),
    "tools/call": ({ arguments: { text } }) => ({
        content: [{ type: "text", text: createHash("sha256").update(text).digest("hex") }],
    }),
};

createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    if (id !== undefined) {
        const reply = { jsonrpc: "2.0", id, result: methods[method](params) };
        process.stdout.write(`${JSON.stringify(reply)}\n`);
    }
});
