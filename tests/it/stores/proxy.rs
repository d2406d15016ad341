//! A proxy in front of the tests' S3 server, which lets a test decide what becomes of each request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::place::{serve, variable};

pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// The header lines, in lower case.
    pub headers: String,
}

impl Request {
    pub fn is(&self, method: &str, part_of_target: &str) -> bool {
        self.method == method && self.target.contains(part_of_target)
    }
}

pub enum Fate {
    Pass,
    /// With a status and S3's code for it.
    Refuse(u16, &'static str),
    /// S3's answer for a bucket that is in this region.
    Redirect(&'static str),
    /// This body comes back with the status 200, and the server hears nothing.
    Answer(&'static str),
    /// The connection is closed before the server hears of the request.
    Cut,
    /// No answer comes, for as long as the client waits.
    Hang,
    /// The server acts, but its answer is lost.
    LoseAnswer,
    /// Each 64 KiB of the request and of the answer take this long.
    Trickle(Duration),
}

/// Starts a proxy, and returns the flag that leads a job through it.
pub fn proxy(decide: impl Fn(&Request) -> Fate + Send + Sync + 'static) -> String {
    let decide = Arc::new(decide);
    format!("-D fs.s3a.endpoint=http://{}", serve(move |client| relay(client, &*decide)))
}

/// Each connection serves one request.
fn relay(client: TcpStream, decide: &dyn Fn(&Request) -> Fate) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(&client), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let mut words = head.split(' ').map(String::from);
    let request = Request {
        method: words.next().unwrap(),
        target: words.next().unwrap(),
        headers: head.to_lowercase(),
    };
    let length = request.headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let fate = decide(&request);
    let pause = if let Fate::Trickle(pause) = fate { pause } else { Duration::ZERO };
    let mut body = Vec::new();
    copy(reader.take(length.unwrap_or(0)), &mut body, pause)?;
    match fate {
        Fate::Cut => return Ok(()),
        Fate::Answer(body) => return answer(&client, 200, "", body),
        Fate::Hang => return copy(&client, io::sink(), pause),
        Fate::Refuse(status, code) => return refuse(&client, &request, status, code, ""),
        Fate::Redirect(region) => {
            return refuse(
                &client,
                &request,
                301,
                "PermanentRedirect",
                &format!("x-amz-bucket-region: {region}\r\n"),
            );
        }
        _ => {}
    }
    let mut server = TcpStream::connect(variable("AWS_ENDPOINT_URL").trim_start_matches("http://"))?;
    write!(server, "{}\r\nconnection: close\r\n\r\n", head.trim_end())?;
    server.write_all(&body)?;
    if let Fate::LoseAnswer = fate { copy(server, io::sink(), pause) } else { copy(server, &client, pause) }
}

fn copy(mut from: impl Read, mut to: impl Write, pause: Duration) -> io::Result<()> {
    while io::copy(&mut from.by_ref().take(64 << 10), &mut to)? > 0 {
        thread::sleep(pause);
    }
    Ok(())
}

fn refuse(client: &TcpStream, request: &Request, status: u16, code: &str, header: &str) -> io::Result<()> {
    let body =
        if request.method == "HEAD" { String::new() } else { format!("<Error><Code>{code}</Code></Error>") };
    answer(client, status, header, &body)
}

fn answer(mut client: &TcpStream, status: u16, header: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    write!(
        client,
        "HTTP/1.1 {status} Mock\r\n{header}connection: close\r\ncontent-length: {length}\r\n\r\n{body}"
    )
}
