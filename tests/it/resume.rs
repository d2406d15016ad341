//! `-resume` by task.

mod observing;
mod random;
mod store;
mod tasks;

use crate::support::{Ran, Sandbox};

/// A project whose stages note their starts outside it, with `echo NAME >> $STARTS`.
struct Project(Sandbox);

impl std::ops::Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Project {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.sh("mkdir project outside").succeeds();
        Self(sandbox)
    }

    /// Runs a shell line in the project. `$OUTSIDE` is a folder beside it.
    fn run(&self, line: &str) -> Ran {
        self.sh(&format!("export OUTSIDE=$PWD/outside STARTS=$PWD/starts; cd project; {line}"))
    }

    fn edit(&self, line: &str) {
        self.run(line).succeeds();
    }

    fn file(&self, name: &str, text: &str) -> &Self {
        self.write(format!("project/{name}"), text);
        self
    }

    /// The sorted names of the stages that `line` starts.
    fn starts(&self, line: &str) -> (String, Ran) {
        self.write("starts", "");
        let ran = self.run(line);
        let mut names: Vec<_> = self.read("starts").lines().map(String::from).collect();
        names.sort();
        (names.join(" "), ran)
    }

    /// Resumes `job`, checks that its output and counters are a fresh run's, and returns what it started.
    #[track_caller]
    fn resume(&self, job: &str) -> (String, Ran) {
        let (started, ran) = self.starts(&format!("streamrun {job} -output out -resume"));
        let ran = ran.succeeds();
        let fresh = self
            .run(&format!("streamrun {job} -output ../fresh -overwrite && diff -r out ../fresh"))
            .succeeds();
        let counters = |ran: &Ran| -> Vec<String> {
            let lines = ran.stderr.lines().filter(|line| line.contains('=') && !line.contains("Spilled"));
            lines.filter(|line| !line.starts_with("streamrun:")).map(Into::into).collect()
        };
        assert_eq!(counters(&ran), counters(&fresh), "{job}");
        assert!(!counters(&ran).is_empty(), "no counters in {}", ran.stderr);
        (started, ran)
    }

    #[track_caller]
    fn resume_starts(&self, job: &str, expected: &str) -> Ran {
        let (started, ran) = self.resume(job);
        assert_eq!(started, expected, "{}", ran.stderr);
        ran
    }
}
