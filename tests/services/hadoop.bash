# shellcheck shell=bash disable=SC2154
# HDFS and YARN. `services` reads this file.

install_hadoop() {
  local home=$cache/hadoop name
  need javac default-jdk-headless
  if ! cmp -s "$here/pom.xml" "$home/pom.xml"; then
    need mvn maven
    rm -rf "${home:?}/lib"
    mkdir -p "$home"/{local,logging}
    mvn -B -q -f "$here/pom.xml" dependency:copy-dependencies -DoutputDirectory="$home/lib" \
      -DmarkersDirectory="$home/markers"
    mv "$home"/lib/hadoop-streaming{-*,}.jar
    cp "$here/pom.xml" "$home/"
  fi
  echo '<configuration/>' >"$home/local/core-site.xml" # `hadoop fs` does not start without one.
  # By default, a client idles for up to five seconds after its job has ended.
  cat >"$home/local/mapred-site.xml" <<'END'
<configuration>
  <property><name>mapreduce.client.completion.pollinterval</name><value>50</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>50</value></property>
</configuration>
END
  cat >"$home/logging/log4j.properties" <<'END'
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
END
  if ! cmp -s "$here/loopback.c" "$home/loopback.c"; then
    need cc gcc
    cc -shared -fPIC -O2 -o "$home/loopback.so" "$here/loopback.c"
    cp "$here/loopback.c" "$home/"
  fi
  for name in hadoop hdfs mapred; do
    install -C -D "$here/hadoop" "$cache/bin/$name"
  done
}

start_hadoop() {
  local home=$cache/hadoop address
  mkdir "$dir/tmp"
  launch cluster env LD_PRELOAD="$home/loopback.so" java -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC \
    --add-opens=java.base/java.lang=ALL-UNNAMED -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="$dir/tmp" \
    -Dtest.build.data="$dir/data" -cp "$home/logging:$home/lib/*" "$here/MiniCluster.java" "$dir" "$home"
  await test -e "$dir/conf/core-site.xml"
  address=$(sed -n 's|.*<name>fs.defaultFS</name><value>\([^<]*\)<.*|\1|p' "$dir/conf/core-site.xml")
  export_later HADOOP_CONF_DIR="$dir/conf" STREAMRUN_TEST_HDFS="$address" STREAMRUN_TEST_HADOOP_BIN="$cache/bin"
}
