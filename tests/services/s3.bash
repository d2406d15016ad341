# shellcheck shell=bash disable=SC2154
# An S3 server. `services` reads this file.

install_s3() {
  need curl curl
  [[ -x $cache/seaweedfs/bin/weed ]] && return
  command -v micromamba >/dev/null || die "the S3 server comes from conda-forge: install micromamba first"
  micromamba create -y -q -p "$cache/seaweedfs" --override-channels -c conda-forge seaweedfs=4.18
}

start_s3() {
  local key=streamrun-test secret=streamrun-test-secret bucket=streamrun-test s3 server http grpc ports=()
  for server in master volume filer s3; do
    take_ports http grpc
    ports+=("-$server.port=$http" "-$server.port.grpc=$grpc")
    echo "/tmp/seaweedfs-$server-grpc-$grpc.sock" >>"$dir/strays" # No flag moves these.
  done
  s3=http://127.0.0.1:$http
  mkdir "$dir/data"
  cat >"$dir/s3.json" <<END
{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
                 "credentials": [{"accessKey": "$key", "secretKey": "$secret"}]}]}
END
  launch weed env -i HOME="$dir" TMPDIR="$dir" "$cache/seaweedfs/bin/weed" server -dir="$dir/data" \
    -ip=127.0.0.1 -ip.bind=127.0.0.1 "${ports[@]}" -master.telemetry=false -master.peers=none \
    -master.volumeSizeLimitMB=1024 -volume.max=64 -filer -filer.localSocket="$dir/filer.socket" \
    -s3 -s3.config="$dir/s3.json" -s3.localSocket="$dir/s3.socket" -s3.port.iceberg=0 -s3.iam=false
  local put=(curl --silent --show-error --fail --max-time 20 --noproxy '*' --request PUT
    --aws-sigv4 aws:amz:us-east-1:s3 --user "$key:$secret" --header x-amz-content-sha256:UNSIGNED-PAYLOAD)
  await "${put[@]}" "$s3/$bucket"
  await "${put[@]}" --data ready "$s3/$bucket/ready"
  export_later AWS_ENDPOINT_URL="$s3" AWS_REGION=us-east-1 AWS_ACCESS_KEY_ID=$key AWS_SECRET_ACCESS_KEY=$secret \
    AWS_EC2_METADATA_DISABLED=true STREAMRUN_TEST_S3=s3://$bucket
}
