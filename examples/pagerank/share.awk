# Passes each page on, and deals its rank out among its targets.
{
    targets = ""
    for (field = 3; field <= NF; field++) {
        printf "%s\tshare\t%.12f\n", $field, $2 / (NF - 2)
        targets = targets " " $field
    }
    print $1 "\tpage\t" $2 "\t" targets
}
