//! A test's own folder in a store, and ways to look at it and to disturb it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::{env, thread};

use streamrun::internals::storage::remote::{Store, Upload, Watcher, connect};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    S3,
    Hdfs,
}

pub fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; see tests/services/services"))
}

pub fn connect_with(root: &str, properties: &[(&str, &str)]) -> io::Result<Arc<dyn Store>> {
    let owned: Vec<_> = properties.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    connect(root, &owned, &Watcher::default())
}

pub fn failure<T>(result: io::Result<T>) -> io::Error {
    result.err().expect("this should have failed")
}

pub fn add(upload: &dyn Upload, name: &str, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    upload.add(name, file.path())
}

pub fn noise(length: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// A folder of one test's own, with `out` in it as the output.
pub struct Place {
    pub kind: Kind,
    pub root: String,
    pub store: Arc<dyn Store>,
    pub folder: String,
    pub out: String,
}

impl Place {
    pub fn new(kind: Kind) -> Self {
        let root = variable(if kind == Kind::S3 { "STREAMRUN_TEST_S3" } else { "STREAMRUN_TEST_HDFS" });
        // Small blocks make reads and writes cross their edges.
        let store = connect_with(&root, &[("dfs.blocksize", "3m")]).unwrap();
        let folder = format!("/stores-{:x}", getrandom::u64().unwrap());
        Self { kind, root, store, out: format!("{folder}/out"), folder }
    }

    /// The output's.
    pub fn url(&self) -> String {
        format!("{}{}", self.root, self.out)
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.out)
    }

    pub fn stage(&self, files: &[(&str, &[u8])], overwrite: bool) -> Box<dyn Upload> {
        let upload = self.store.begin(&self.out, overwrite).unwrap();
        for (name, content) in files {
            add(&*upload, name, content).unwrap();
        }
        upload
    }

    pub fn publish(&self, files: &[(&str, &[u8])]) {
        self.stage(files, true).commit(true).unwrap();
    }

    pub fn names(&self, path: &str) -> Vec<String> {
        let mut names: Vec<_> = self.store.list(path).unwrap().into_iter().map(|entry| entry.name).collect();
        names.sort();
        names
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        let mut content = Vec::new();
        open(&*self.store, &self.path(name), 0..u64::MAX).unwrap().read_to_end(&mut content).unwrap();
        content
    }

    /// Counts what outputs keep out of sight: multipart uploads, or hidden folders.
    pub fn staged(&self) -> usize {
        match self.kind {
            Kind::S3 => {
                self.curl("GET", "?uploads=").matches(&format!("<Key>{}/", &self.folder[1..])).count()
            }
            Kind::Hdfs => self.names(&self.folder).iter().filter(|name| name.starts_with('.')).count(),
        }
    }

    /// Asks S3 through a client that is not ours.
    pub fn curl(&self, method: &str, path: &str) -> String {
        let login = format!("{}:{}", variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"));
        let output = Command::new("curl")
            .args(["-sS", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", &login])
            .args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-X", method])
            .arg(format!("{}/{}{path}", variable("AWS_ENDPOINT_URL"), &self.root["s3://".len()..]))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The same store, through a relay that swallows the requests that `is_lost` picks.
    pub fn through_relay(&self, is_lost: impl Fn(&str) -> bool + Clone + Send + 'static) -> Arc<dyn Store> {
        let (root, properties) = self.relay(is_lost);
        connect(&root, &properties, &Watcher::default()).unwrap()
    }

    /// The root and the properties that lead through such a relay.
    pub fn relay(
        &self,
        is_lost: impl Fn(&str) -> bool + Clone + Send + 'static,
    ) -> (String, Vec<(String, String)>) {
        let url = if self.kind == Kind::S3 { variable("AWS_ENDPOINT_URL") } else { self.root.clone() };
        let service = url.split_once("://").unwrap().1.to_owned();
        let relay = serve(move |mut client| {
            let mut server = TcpStream::connect(&service)?;
            let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
            thread::spawn(move || io::copy(&mut answers, &mut back));
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = client.read(&mut buffer) {
                if is_lost(&String::from_utf8_lossy(&buffer[..count])) {
                    io::copy(&mut client, &mut io::sink())?;
                } else {
                    server.write_all(&buffer[..count])?;
                }
            }
            server.shutdown(Shutdown::Both)
        });
        let root = if self.kind == Kind::S3 { self.root.clone() } else { format!("hdfs://{relay}") };
        let properties = [
            ("fs.s3a.endpoint", &*format!("http://{relay}")),
            ("fs.s3a.connection.timeout", "4s"),
            // One stall of the server must not fail a step that is meant to pass.
            ("streamrun.store.patience", "10s"),
            ("ipc.client.rpc-timeout.ms", "3000"),
            ("dfs.client.socket-timeout", "3000"),
        ];
        (root, properties.map(|(name, value)| (name.into(), value.into())).into())
    }
}

/// Serves each connection to a new loopback port on a thread, and returns the address.
pub fn serve(handle: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || handle(client));
        }
    });
    address
}

/// Opens a file as it is now.
pub fn open(
    store: &dyn Store,
    path: &str,
    wanted: std::ops::Range<u64>,
) -> std::io::Result<Box<dyn Read + Send>> {
    store.open_listed(path, &store.stat(path)?.unwrap(), wanted)
}
