//! What the stages' stderr has lately put on the screen, so that a failure does not show a traceback again.

use crate::messages::error::Error;
use crate::messages::show;

/// About two screens. Anything earlier has scrolled away, and is worth showing again.
const REMEMBERED_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Echo(Vec<u8>);

impl Echo {
    pub fn add(&mut self, lines: &[u8]) {
        self.0.extend_from_slice(&lines[lines.len().saturating_sub(REMEMBERED_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED_BYTES));
    }

    /// `error` without its stage's stderr, if that is still in sight. A single line costs no room, and stays.
    pub fn abridge(&self, error: Error) -> Error {
        match error {
            Error::InJob { job, cause } => self.abridge(*cause).in_job(&job),
            Error::Stage(mut failure) => {
                let shown = Vec::from_iter(self.0.split(|&byte| byte == b'\n').map(show::line));
                if failure.stderr.len() > 1 && failure.stderr.iter().all(|line| shown.contains(line)) {
                    failure.stderr.clear();
                }
                Error::Stage(failure)
            }
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::error::{Ending, StageFailure};

    #[test]
    fn stderr_is_shown_again_once_it_has_scrolled_away() {
        let error = Error::from(StageFailure {
            stage: "mapper".into(),
            command: String::new(),
            input: String::new(),
            ending: Ending::Status(1),
            stderr: vec!["first".into(), "second".into()],
            hints: Vec::new(),
            diagnosis: None,
        });
        let repeats = |echo: &Echo| echo.abridge(error.clone().in_job("a")).to_string().contains("| first");
        let mut echo = Echo::default();
        assert!(repeats(&echo));
        echo.add(b"first\nof another task\nsecond\n");
        assert!(!repeats(&echo));
        echo.add(&b"noise\n".repeat(2000));
        assert!(repeats(&echo));
    }
}
