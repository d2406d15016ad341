# Tags products (code, name) with 0 and orders (number, code, quantity) with 1.
BEGIN { FS = OFS = "\t" }
{
    row = $0
    filled = 0
    for (i = 1; i <= NF; i++) {
        gsub(/^ +| +$/, "", $i)
        if ($i ~ /^"[^"]*"$/) $i = substr($i, 2, length($i) - 2)
        if ($i != "") filled++
    }
}
filled == 0 { next }
filled == 2 && $1 ~ /^[A-Za-z]/ && $2 != "" { print $1, 0, $2; next }
filled == 3 && $1 ~ /^[0-9]+$/ && $2 != "" && $3 ~ /^[0-9]+$/ { print $2, 1, $1, $3; next }
{
    print "neither code<TAB>name nor number<TAB>code<TAB>quantity: " row > "/dev/stderr"
    exit 1
}
