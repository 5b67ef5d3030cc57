//! A plugin with no SDK: Rust's standard library, with a thread, a hash map and a caught panic.
//! It reads only the compact JSON that the test's client sends.

use std::collections::HashMap;
use std::io::BufRead;

/// The text of the first number or simple string that has this key.
fn member<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let rest = line.split_once(&format!("\"{key}\":"))?.1;
    match rest.strip_prefix('"') {
        Some(string) => string.split('"').next(),
        None => rest.split([',', '}']).next(),
    }
}

fn commonest(text: &str) -> char {
    let mut counts = HashMap::new();
    for character in text.chars() {
        *counts.entry(character).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|entry| entry.1).expect("no text").0
}

fn call(line: &str) -> String {
    let text = member(line, "text").unwrap_or("").to_owned();
    let outcome = std::thread::spawn(move || commonest(&text).to_string()).join();
    let failed = outcome.is_err();
    let text = outcome.unwrap_or_else(|_| "panicked".to_owned());
    format!(r#"{{"content":[{{"type":"text","text":"{text}"}}],"isError":{failed}}}"#)
}

const GREETING: &str = concat!(
    r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"#,
    r#""serverInfo":{"name":"rust","version":"1"}}"#
);
const TOOLS: &str = r#"{"tools":[{"name":"commonest","inputSchema":{"type":"object"}}]}"#;

#[no_mangle]
pub extern "C" fn mcp_main() {
    for line in std::io::stdin().lock().lines() {
        let line = line.expect("unreadable input");
        let result = match member(&line, "method") {
            Some("initialize") => GREETING.to_owned(),
            Some("tools/list") => TOOLS.to_owned(),
            Some("tools/call") => call(&line),
            _ => "{}".to_owned(),
        };
        if let Some(id) = member(&line, "id") {
            println!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
        }
    }
}
