# A target is a page too, even if it has no links of its own.
NF == 2 { print $1 "\t" $2; print $2 }
NF != 2 && NF != 0 { print "expected a page and its target: " $0 | "cat >&2"; exit 1 }
