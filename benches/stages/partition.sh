#!/bin/sh
# Partitions by the key's first letter.
exec mawk -v n="$1" '{ print index("ABCDEFGHIJKLMNOPQRSTUVWXYZ", toupper(substr($0, 1, 1))) % n }'
