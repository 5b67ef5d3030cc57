// Drives a stdio server through an official client.
//
//     node client.js legacy|modern|auto COMMAND [ARGUMENT]...
//
// Standard input holds a JSON list of steps, each [METHOD, PARAMETERS], where METHOD is one of the
// client's own, such as "listTools" or "callTool". Standard output gets the list of their results;
// a step that throws gives {"error": {"code", "message"}}.
import { json } from "node:stream/consumers";
import process from "node:process";

const negotiation = { modern: { pin: "2026-07-28" }, auto: "auto" };
const identity = { name: "switchboard-tests", version: "1" };

async function connect(era, server) {
    const [main, stdio] =
        era === "legacy"
            ? ["sdk/client/index.js", "sdk/client/stdio.js"]
            : ["client", "client/stdio"];
    const { Client } = await import(`@modelcontextprotocol/${main}`);
    const { StdioClientTransport } = await import(`@modelcontextprotocol/${stdio}`);
    const options = era === "legacy" ? {} : { versionNegotiation: { mode: negotiation[era] } };
    const client = new Client(identity, options);
    await client.connect(new StdioClientTransport(server));
    return client;
}

const [era, command, ...args] = process.argv.slice(2);
const steps = await json(process.stdin);
const client = await connect(era, { command, args, env: process.env });
const results = [];
for (const [method, parameters] of steps) {
    try {
        results.push(await client[method](parameters));
    } catch (error) {
        results.push({ error: { code: error.code, message: error.message } });
    }
}
await client.close();
process.stdout.write(JSON.stringify(results));
