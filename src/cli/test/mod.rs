//! `streamrun test`.

mod diff;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use crate::job::Settings;
use crate::messages::error::Context;
use crate::messages::show;
use crate::tools::test::{Case, Suite, TestReport, TestVerdict, Tested, discover, parse_timeout};
use crate::{Error, Job, Result};
use console::{strip_ansi_codes, style};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{display, session};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "streamrun test cases -mapper ./map.py -reducer ./reduce.py")]
#[command(mut_args = hide_if_set_by_tests)]
pub struct Flags {
    /// Where to look for folders that hold `input` and `expected`
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Write each test's `expected` from its output
    #[arg(long)]
    update: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run this flow in place of each test's nearest flow.toml
    #[arg(long, value_name = "PATH")]
    flow: Option<PathBuf>,
    /// Fail a test that runs for longer, unless it has a timeout of its own
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    session: session::Flags,
}

fn hide_if_set_by_tests(flag: clap::Arg) -> clap::Arg {
    if matches!(flag.get_long(), Some("input" | "output" | "overwrite")) { flag.hide(true) } else { flag }
}

pub fn run(Flags { paths, update, junit, flow, timeout, job, session }: Flags) -> ExitCode {
    session::run(&session, async |engine, display| {
        display.hide_progress();
        let (began, tested, cases) =
            (Instant::now(), Tested::new(job, flow.as_deref())?, discover(&paths, update)?);
        let none_found = cases.iter().all(|case| case.lacks.is_some()).then(|| no_tests(&paths, &cases));
        let mut suite = Suite::new(tested, cases, &engine)?;
        (suite.update, suite.timeout) = (update, timeout);
        suite.jobs().try_for_each(|job| display.admit(job))?;
        for path in &session.display.report {
            // The display holds back a report, even that of a refusal, only for the sake of a job's files.
            if suite.needs(path)? {
                display.admit(&Settings::of(&Job { file: vec![path.into()], ..Job::default() })?)?;
            }
        }
        if let Some(path) = &junit
            && suite.needs(path)?
        {
            return Err(Error::refused(format!("-junit {} would replace a file of a test", path.display())));
        }
        let (mut results, mut updated) = (TestSuite::new("streamrun"), 0);
        let ended = |case: &Case, report: TestReport| {
            let details = details(&report);
            if !(report.verdict.is_success() && session.display.quiet) {
                display::print(&format!("{} {}\n{details}", label(&report.verdict), case.name));
            }
            updated += usize::from(matches!(report.verdict, TestVerdict::Updated));
            results.add_test_case(junit_case(case, &report, &details));
        };
        suite.run(&engine, ended).await?;

        let (failed, passed) = (results.failures, results.tests - results.failures - updated);
        results.set_time(began.elapsed());
        junit.iter().try_for_each(|path| write_junit(path, results.clone()))?;
        none_found.map_or(Ok(()), Err)?;
        let updates = if update { format!(", {updated} updated") } else { String::new() };
        let printed = display::print(&format!("{passed} passed, {failed} failed{updates}\n"));
        Ok(if failed == 0 { printed } else { ExitCode::FAILURE })
    })
}

fn no_tests(paths: &[PathBuf], halves: &[Case]) -> Error {
    let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let mut text = format!(
        "no tests were found in {}; a test is a folder that holds `input` and `expected`",
        paths.join(", ")
    );
    text.extend(halves.iter().filter_map(|half| Some(format!("\n  {} {}", half.name, half.lacks?))));
    Error::refused(text)
}

fn label(verdict: &TestVerdict) -> impl std::fmt::Display {
    match verdict {
        TestVerdict::Passed => style("ok     ").green(),
        TestVerdict::Updated => style("updated").yellow(),
        TestVerdict::Differs(_) | TestVerdict::Failed(_) => style("FAILED ").red().bold(),
    }
}

/// Why a test failed, indented. Empty if it did not.
fn details(report: &TestReport) -> String {
    let mut text = match &report.verdict {
        TestVerdict::Passed | TestVerdict::Updated => return String::new(),
        TestVerdict::Differs(mismatches) => diff::render(mismatches),
        TestVerdict::Failed(cause) => format!("{}\n", cause.trim_end()),
    };
    // A stage's failure already quotes the end of its stderr.
    let quoted = |line: &&str| {
        text.contains(&format!("| {}\n", show::line(line))) || text.contains(&format!("| {line}\n"))
    };
    let rest: Vec<_> = report.stderr.lines().filter(|line| !quoted(line)).collect();
    if rest.iter().any(|line| !line.trim().is_empty()) {
        text += if rest.len() < report.stderr.lines().count() { "other stderr:\n" } else { "stderr:\n" };
        text.extend(rest.iter().map(|line| format!("  | {}\n", show::escaped(line))));
    }
    text.lines().map(|line| format!("    {line}\n")).collect()
}

fn junit_case(case: &Case, report: &TestReport, details: &str) -> TestCase {
    let mut status = TestCaseStatus::success();
    if !report.verdict.is_success() {
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_description(&*strip_ansi_codes(details)).set_message(match &report.verdict {
            TestVerdict::Failed(cause) => cause.lines().next().unwrap_or_default(),
            _ => "the output differs from what is expected",
        });
    }
    let mut result = TestCase::new(&case.name, status);
    result.set_classname("streamrun").set_time(report.time);
    result
}

fn write_junit(path: &Path, results: TestSuite) -> Result<()> {
    let mut report = quick_junit::Report::new("streamrun");
    let write = || {
        let xml = report.add_test_suite(results).to_string().map_err(std::io::Error::other)?;
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        // Another name of the old file keeps what it had.
        if path.symlink_metadata().is_ok_and(|old| old.is_file() && old.nlink() > 1) {
            std::fs::remove_file(path)?;
        }
        std::fs::write(path, xml)
    };
    write().context(|| format!("cannot write {}", path.display()))
}
