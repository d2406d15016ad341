function finish(    rank) {
    if (page == "") return
    rank = 0.15 + 0.85 * shares
    moved += rank - old > 0.00001 || old - rank > 0.00001
    printf "%s\t%.12f\t%s\n", page, rank, targets
}

BEGIN { FS = "\t" }
$1 "" != page { finish(); page = $1 ""; shares = 0 }
$2 == "share" { shares += $3 }
$2 == "page" { old = $3; targets = $4 }
END { finish(); print "reporter:counter:Ranks,moved," moved + 0 | "cat >&2" }
