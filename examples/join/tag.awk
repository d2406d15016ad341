# Tags products (code, name) with 0 and orders (number, code, quantity) with 1.
BEGIN { FS = OFS = "\t" }
NF == 0 { next }
NF == 2 { print $1, 0, $2; next }
NF == 3 { print $2, 1, $1, $3; next }
{
    print "neither a product nor an order: " $0 > "/dev/stderr"
    exit 1
}
