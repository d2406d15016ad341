//! Properties: how they are read, what stages see of them, and their page in the manual.

use std::fmt::Write;

use streamrun::internals::job::property_table::{PROPERTIES, Support};

use super::{job, job_in};
use crate::support::{Sandbox, assert_page_ends_with};

fn code(text: &str) -> String {
    match text {
        "" => String::new(),
        "\t" => "tab".into(),
        _ => format!("`{text}`"),
    }
}

fn tables() -> String {
    let mut page = String::new();
    for (support, title, last_column) in [
        (Support::Honoured, "Honoured", "Meaning"),
        (Support::Provided, "Set for the stages", "Value"),
        (Support::Accepted, "Accepted, with no effect", ""),
        (Support::Warned, "Accepted with a warning", "Why it has no effect"),
        (Support::Refused, "Refused", "Why"),
    ] {
        let row = |cells: [&str; 4]| {
            let shown = [true, true, support == Support::Honoured, !last_column.is_empty()];
            let cells = cells
                .into_iter()
                .zip(shown)
                .filter(|(_, shown)| *shown)
                .map(|(cell, _)| format!(" {cell} |"));
            format!("|{}\n", String::from_iter(cells))
        };
        let head = row(["Property", "Old name", "Default", last_column]);
        write!(page, "\n## {title}\n\n{head}{}", row(["---"; 4])).unwrap();
        for known in PROPERTIES.iter().filter(|known| known.support == support) {
            page += &row([&code(known.name), &code(known.old), &code(known.default), known.about]);
        }
    }
    page
}

#[test]
fn the_manual_has_the_table_of_properties() {
    assert_page_ends_with("docs/properties.md", &tables());
}

#[test]
fn later_sources_win() {
    let sandbox = Sandbox::new();
    let property = |name| format!("<property><name>{name}</name><value>conf</value></property>");
    sandbox
        .write("in", "")
        .write("c.xml", format!("<configuration>{}</configuration>", ["a", "b", "c"].map(property).concat()));
    job_in(
        &sandbox,
        "-input in -jobconf c=jobconf -D b=D -D c=D -conf c.xml -mapper 'printenv a b c' -reducer NONE",
    )
    .prints("conf\t\nD\t\njobconf\t\n");
}

#[test]
fn a_later_file_cannot_change_a_final_property() {
    let sandbox = Sandbox::new();
    for name in ["first", "second"] {
        sandbox.write(
            name,
            format!("<configuration><property name='a' value='{name}' final='true'/></configuration>"),
        );
    }
    job_in(sandbox.write("in", ""), "-input in -conf first -conf second -mapper 'printenv a'")
        .prints("first\t\n");
}

#[test]
fn stages_see_both_names_and_the_defaults_that_hadoop_shows() {
    let names = "mapreduce_job_name mapred_job_name mapred_reduce_tasks mapreduce_task_timeout mapreduce_job_queuename";
    job("", &format!("-D mapred.job.name=mine -mapper 'printenv {names}' -reducer NONE"))
        .prints("mine\t\nmine\t\n0\t\n600000\t\ndefault\t\n");
    job("", "-mapper 'printenv stream_map_output_field_separator'").fails(&["exit status 1"]);
}

#[test]
fn each_phase_has_its_own_variables() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "").script("show", r#"cat; echo "$A $B""#);
    let flags = "-D 'mapred.child.env=A=$OUTER/a,B=both' -D mapreduce.reduce.env.B=reduce";
    let ran = sandbox.sh(&format!("OUTER=outer streamrun -input in -mapper show -reducer show {flags}"));
    assert_eq!(ran.succeeds().stdout.replace('\t', ""), "outer/a both\nouter/a reduce\n");
}

#[test]
fn numbers_and_flags_are_read_as_hadoop_reads_them() {
    let flags = "-D 'mapred.reduce.tasks= 0x2 ' -D mapred.min.split.size=-1 -D mapred.output.compress=yes";
    job("a\n", &format!("-mapper 'printenv mapreduce_job_reduces' {flags}"))
        .prints("2\t\n")
        .says(&["compress=yes has no effect"]);
    job("a\n", "-mapper false -D stream.non.zero.exit.is.failure=0").fails(&["exit status 1"]);
    job("a\n", "-mapper false -D stream.non.zero.exit.is.failure=False").prints("");
    job("a\n", "-mapper cat -D mapred.reduce.tasks=two").fails(&["two", "whole number"]);
}

#[test]
fn cluster_tuning_is_accepted_in_silence() {
    let flags = "-D mapred.job.priority=HIGH -D mapreduce.map.memory.mb=4096 -D mapred.job.map.capacity=9 \
                 -D mapred.map.tasks=7 -D mapred.compress.map.output=true -libjars none.jar -jt local \
                 -mapdebug x -reducedebug x -tokenCacheFile x -background";
    let ran = job("a\n", &format!("-mapper cat {flags}")).prints("a\t\n");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}

#[test]
fn properties_that_would_change_the_paths_are_refused() {
    job("a\n", "-mapper cat -D mapred.input.dir=other").fails(&["inputdir is not supported"]);
    job("a\n", "-mapper cat -D mapred.working.dir=/other").fails(&["working.dir is not supported"]);
}

#[test]
fn no_property_is_too_long_for_a_stage_to_start() {
    let sandbox = Sandbox::new();
    let property =
        |n| format!("<property><name>long{n}</name><value>{}</value></property>", "x".repeat(200_000));
    sandbox.write(
        "c.xml",
        format!("<configuration>{}</configuration>", String::from_iter((0..40).map(property))),
    );
    job_in(sandbox.write("in", ""), "-input in -conf c.xml -D short=whole -mapper 'printenv short'")
        .prints("whole\t\n")
        .says(&["too long"]);
}
