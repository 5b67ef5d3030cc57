// node writer.mjs legacy|modern URL HEADERS: keeps one official client connected to the diary. Each
// line of input is the arguments of a call, and each line of output its answer, both in JSON.
import process from "node:process";
import { createInterface } from "node:readline";

const [era, url, headers] = process.argv.slice(2);
const load = (name) => import(`@modelcontextprotocol/${name}`);
const isLegacy = era === "legacy";
const { Client } = await load(isLegacy ? "sdk/client/index.js" : "client");
const { StreamableHTTPClientTransport } = await load(
    isLegacy ? "sdk/client/streamableHttp.js" : "client",
);

const options = { timeout: 280_000 };
const client = new Client({ name: "switchboard-tests", version: "1" },
    isLegacy ? {} : { versionNegotiation: { mode: { pin: "2026-07-28" } } });
await client.connect(new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: JSON.parse(headers) },
}), options);

for await (const line of createInterface({ input: process.stdin })) {
    const params = { name: "write", arguments: JSON.parse(line) };
    const result = await (isLegacy
        ? client.callTool(params, undefined, options) : client.callTool(params, options));
    process.stdout.write(`${JSON.stringify(result.content[0].text)}\n`);
}
await client.close();
