//! Memory, open files, disk space, and input that is too large or damaged.

use super::{assert_left_nothing, assert_no_litter};
use crate::engine::numbered;
use crate::support::Sandbox;

/// Each input is several times the limit, so holding it would show.
#[cfg(target_os = "linux")]
#[test]
fn memory_stays_near_the_budget() {
    for make_input in ["seq -f 'hot\t%01000g' 150000", "seq -f '%01000g' 150000"] {
        let sandbox = Sandbox::new();
        sandbox.script("peak", "wc -l; grep VmHWM /proc/$PPID/status | tr -cd 0-9 > kibibytes");
        let job = format!("{make_input} | streamrun -mapper cat -reducer ./peak -memory 8M -workers 2");
        sandbox.sh(&job).prints("150000\t\n");
        let peak: u64 = sandbox.read("kibibytes").parse().unwrap();
        assert!(peak < 64 << 10, "{peak} KiB");
    }
}

#[test]
fn a_record_may_be_larger_than_the_budget() {
    let sandbox = Sandbox::new();
    sandbox.write("in", format!("a\t1\nb\t{}\nc\t3\n", "x".repeat(10 << 20)));
    sandbox.sh("streamrun -input in -mapper cat -reducer cat -memory 1M | cmp - in").succeeds();
}

#[test]
fn an_endless_record_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    sandbox.script("endless", "echo ok; tr '\\0' x < /dev/zero");
    for (line, source) in
        [("sh endless | streamrun -mapper cat", "stdin"), ("echo | streamrun -mapper ./endless", "mapper")]
    {
        let job = format!("{line} -maxRecord 1M -splitSize 2M -output out");
        sandbox.sh(&job).fails(&[source, "at byte 3", "-maxRecord"]);
        assert_left_nothing(&sandbox);
    }
}

#[test]
fn few_open_files_are_enough_for_many_workers_and_chains() {
    let sandbox = Sandbox::new();
    let job = "streamrun -workers 32 -memory 1M -splitSize 2K -numReduceTasks 80 \
               -mapper cat -mapper cat -mapper cat -combiner cat -reducer cat -postmapper cat";
    sandbox
        .sh(&format!("ulimit -n 64; seq 30000 | {job} -output out && sort -n out/*"))
        .prints(&numbered(30_000));
    sandbox.sh(&format!("ulimit -n 64; seq 30000 | {job} > printed && cat out/* | cmp - printed")).succeeds();
    assert_no_litter(&sandbox);
}

#[test]
fn a_full_disk_is_reported() {
    for (line, action) in [
        ("streamrun -input in -numReduceTasks 0 -output out", "cannot write out/part-00000"),
        ("streamrun -input in -memory 1M -workers 8 -output out", "cannot spill"),
        ("cat in | streamrun -output out", "cannot keep stdin"),
        ("streamrun -input in > printed", "cannot write to stdout"),
    ] {
        let sandbox = Sandbox::new();
        let job = format!("ulimit -f 100; {line} -mapper cat");
        sandbox.write("in", numbered(50_000)).sh(&job).fails(&[action, "File too large"]);
        assert_left_nothing(&sandbox);
    }
}

#[test]
fn compressed_input_is_read_whole_or_refused() {
    for (codec, suffix) in [("Gzip", "gz"), ("BZip2", "bz2"), ("ZStandard", "zst")] {
        let (sandbox, name) = (Sandbox::new(), format!("in.{suffix}"));
        let compress = "mapreduce.output.fileoutputformat.compress";
        let pack = format!(
            "streamrun -mapper cat -numReduceTasks 0 -D {compress}=true -D {compress}.codec={codec}Codec"
        );
        sandbox
            .sh(&format!("seq 3000 | {pack} -splitSize 5K -output parts && cat parts/part-* > {name}"))
            .succeeds();
        let job = format!("streamrun -input {name} -mapper cat -numReduceTasks 0");
        sandbox.sh(&job).prints(&numbered(3000));

        let sound = std::fs::read(sandbox.path(&name)).unwrap();
        let mut flipped = sound.clone();
        flipped[sound.len() - 100] ^= 0x10;
        for damaged in [&sound[..sound.len() - 5], &flipped] {
            sandbox.write(&name, damaged).sh(&format!("{job} -output out")).fails(&[&name]);
            assert_left_nothing(&sandbox);
        }
    }
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let sandbox = Sandbox::new();
    let mut link = tar::Header::new_gnu();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    let mut file = tar::Header::new_gnu();
    file.set_size(0);
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_link(&mut link, "way", sandbox.path("")).unwrap();
    tar.append_data(&mut file, "way/escaped", &b""[..]).unwrap();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("../../../../work/escaped", zip::write::SimpleFileOptions::default()).unwrap();
    sandbox.write("a.tar", tar.into_inner().unwrap()).write("a.zip", zip.finish().unwrap().into_inner());

    for archive in ["a.tar", "a.zip"] {
        sandbox.sh(&format!("echo | streamrun -mapper cat -archives {archive}")).fails(&[archive]);
        assert_eq!(sandbox.names(""), ["a.tar", "a.zip"]);
        assert_no_litter(&sandbox);
    }
}

#[test]
fn an_input_that_shrinks_or_is_replaced_meanwhile_fails_the_job() {
    for change in ["echo 1 > data", "seq 2 9999 > new; mv new data"] {
        let sandbox = Sandbox::new();
        sandbox.write("data", numbered(5000)).script("meddle", &format!("cat; {change}"));
        let job = "streamrun -input data -mapper ./meddle -splitSize 10K -workers 1 -output out";
        sandbox.sh(job).fails(&["data", "changed"]);
        assert_left_nothing(&sandbox);
    }
}
