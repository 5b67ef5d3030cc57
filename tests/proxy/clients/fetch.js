// Prints the body of each URL, or "failed".
async function main() {
    const headers = { Authorization: `Bearer ${process.env.TOKEN}` };
    for (const url of process.argv.slice(2)) {
        try {
            const response = await fetch(url, { headers });
            console.log(response.ok ? await response.text() : "failed");
        } catch (error) {
            console.log("failed");
            console.error(String(error.cause));
        }
    }
}

main();
