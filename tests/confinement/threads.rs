//! Uses threads, a child process, a file and a socket, and prints what came back.
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::{fs, process::Command, thread};

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let server = thread::spawn(move || {
        let mut echo = Command::new("echo");
        // A hook makes the library fork by itself, where it would have used posix_spawn.
        unsafe { echo.arg("hello").pre_exec(|| Ok(())) };
        listener.accept()?.0.write_all(&echo.output()?.stdout)
    });
    io::copy(&mut TcpStream::connect(address)?, &mut fs::File::create("/tmp/a")?)?;
    server.join().unwrap()?;
    fs::copy("/tmp/a", "/tmp/b")?;
    print!("{}", fs::read_to_string("/tmp/b")?);
    Ok(())
}
