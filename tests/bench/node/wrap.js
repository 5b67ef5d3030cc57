// Keeps sandbox-runtime's proxies running, and answers each line of stdin, a shell command, with
// that command as the library wraps it, in JSON.
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import process from "node:process";
import { createInterface } from "node:readline";

await SandboxManager.initialize({
    network: { allowedDomains: ["api.example.com"], deniedDomains: [] },
    filesystem: { denyRead: ["/home"], allowWrite: [], denyWrite: [] },
});
for await (const command of createInterface({ input: process.stdin })) {
    process.stdout.write(`${JSON.stringify(await SandboxManager.wrapWithSandbox(command))}\n`);
}
await SandboxManager.reset();
