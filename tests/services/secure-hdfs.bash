# shellcheck shell=bash disable=SC2154
# HDFS with Kerberos and two name nodes. `services` reads this file.

install_secure-hdfs() {
  install_hadoop
  need krb5kdc krb5-kdc
  need kadmin.local krb5-admin-server
  need kinit krb5-user
}

start_secure-hdfs() {
  local home=$cache/hadoop kdc
  take_ports kdc
  cat >"$dir/krb5.conf" <<END
[libdefaults]
default_realm = STREAMRUN.TEST
udp_preference_limit = 1
rdns = false
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
[realms]
STREAMRUN.TEST = {
  kdc = 127.0.0.1:$kdc
  kdc_listen = 127.0.0.1:$kdc
  kdc_tcp_listen = 127.0.0.1:$kdc
  database_name = $dir/principals
  key_stash_file = $dir/stash
}
END
  local -x KRB5_CONFIG=$dir/krb5.conf KRB5_KDC_PROFILE=$dir/krb5.conf
  kdb5_util create -s -P streamrun-test >"$dir/setup.log"
  add_principal hdfs/localhost hdfs
  add_principal HTTP/localhost hdfs
  add_principal tester tester
  launch kdc krb5kdc -n
  await kinit -c "$dir/ticket" -kt "$dir/tester.keytab" tester
  mkdir "$dir/tmp"
  launch cluster env LD_PRELOAD="$home/loopback.so" java -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC \
    --add-opens=java.base/java.lang=ALL-UNNAMED -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="$dir/tmp" \
    -Djava.security.krb5.conf="$KRB5_CONFIG" -Dtest.build.data="$dir/data" -cp "$home/logging:$home/lib/*" \
    "$here/SecureHdfs.java" "$dir"
  await test -e "$dir/conf/core-site.xml"
  export_later STREAMRUN_TEST_SECURE_HDFS="$dir"
}

# add_principal NAME KEYTAB
add_principal() {
  kadmin.local -q "addprinc -randkey $1"
  kadmin.local -q "ktadd -k $dir/$2.keytab $1"
} >>"$dir/setup.log" 2>&1
