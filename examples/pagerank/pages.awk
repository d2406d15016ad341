function finish() { if (page != "") print page "\t1\t" targets }

$1 "" != page { finish(); page = $1 ""; targets = "" }
NF == 2 { targets = targets " " $2 }
END { finish() }
