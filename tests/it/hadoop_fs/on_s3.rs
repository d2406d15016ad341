//! The file commands on S3, against `tests/services/services start s3`.

use super::Site;
use crate::stores::place::{Kind, Place};
use crate::stores::proxy::{Fate, proxy};

/// A site, and the URL of a folder of its own that does not exist yet.
fn site() -> (Site, String) {
    let place = Place::new(Kind::S3);
    (Site::new(), format!("{}{}", place.root, place.folder))
}

#[test]
#[ignore = "needs tests/services"]
fn files_go_there_and_come_back() {
    let (site, url) = site();
    let ok = |args: &str| site.ok(&args.replace('@', &url)).replace(&url, "@");
    site.write("hdfs/d/sub/deep", "x".repeat(2000) + "end");
    ok("-cp /d @/d");
    ok("-mkdir @/empty");
    ok("-put input/local @/empty");
    ok("-touchz @/flag");
    assert_eq!(ok("-ls -C @ @/empty"), "@/d\n@/empty\n@/flag\n@/empty/local\n");
    assert_eq!(ok("-cat @/d/part-* @/empty/*") + &ok("-text @/d/*0"), "a\t1\nb\t22\nmine\na\t1\n");
    assert!(ok("-tail @/d/sub/deep").ends_with("xend") && ok("-head @/d/sub/deep") == "x".repeat(1024));
    assert!(ok("-stat %Y @/flag").trim().parse::<u64>().unwrap() > 1_700_000_000_000);
    assert_eq!(ok("-du -s @/d"), "2012  2012  @/d\n");
    site.fails(&format!("-put input/local {url}/flag"), &format!("put: `{url}/flag': File exists"));
    site.fails(&format!("-cat {url}/d"), &format!("cat: `{url}/d': Is a directory"));

    ok("-mv @/d @/moved");
    assert_eq!(site.run(&format!("hadoop fs -test -e {url}/d")), (1, String::new(), String::new()));
    ok("-get @/moved got");
    assert_eq!(site.names("got"), ["_SUCCESS", "part-00000", "part-00001", "sub"]);
    site.ok(&format!("-getmerge {}/moved merged", url.replacen("s3:", "s3n:", 1)));
    assert_eq!(site.read("merged"), "a\t1\nb\t22\n");

    ok("-rm @/empty/local");
    ok("-test -d @/empty");
    ok("-rmdir @/empty");
    assert_eq!(ok("-rm -r @/moved") + &ok("-ls -C @"), "Deleted @/moved\n@/flag\n");
}

#[test]
#[ignore = "needs tests/services"]
fn a_job_runs_a_program_from_the_store() {
    let (site, url) = site();
    site.write("shout.sh", "#!/bin/sh\ntr a-z A-Z\necho note | hadoop fs -put - $mapred_output_dir/note\n");
    site.ok(&format!("-put shout.sh input/local {url}/"));
    let job = format!("mapred streaming -input {url}/local -output {url}/out -mapper {url}/shout.sh");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_streamrun"), site.path("hadoop")).unwrap();
    let job = format!("{job} -cmdenv PATH={}:/usr/bin:/bin", site.path("").display());
    for _ in 0..2 {
        site.ok(&format!("-rm -r -f {url}/out"));
        let (status, _, log) = site.run(&job);
        assert_eq!(status, 0, "{log}");
        assert_eq!(site.ok(&format!("-cat {url}/out/*")), "note\nMINE\t\n");
    }
}

#[test]
#[ignore = "needs tests/services"]
fn a_store_that_fails_is_not_an_empty_one() {
    let (site, url) = site();
    for args in ["-rm -r -f", "-test -e", "-ls"] {
        let mut command = site.command(&format!("hadoop fs {args} {url}/*"));
        let output = command.env("AWS_SECRET_ACCESS_KEY", "wrong").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains("SignatureDoesNotMatch"), "{args}: {said}");
    }
}

#[test]
#[ignore = "needs tests/services"]
fn a_command_says_that_it_waits_for_the_store() {
    let (site, url) = site();
    let through = proxy(|_| Fate::Refuse(503, "SlowDown"));
    let (status, _, said) = site.run(&format!("hadoop fs {through} -D fs.s3a.retry.limit=5 -ls {url}"));
    assert!(status != 0 && said.contains("trying again for up to"), "{said}");
}
