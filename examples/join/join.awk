# Prints each order with the name of its product, which the sort has put just before it.
BEGIN { FS = OFS = "\t" }
$2 == 0 { code = $1; name = $3; next }
$1 "" == code { print $3, name, $4; next }
{
    print "order " $3 " is for the unknown product " $1 > "/dev/stderr"
    exit 1
}
