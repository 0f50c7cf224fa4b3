<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>keybell</groupId>
  <artifactId>examples</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <modules>
    <module>jedis/jedis-3</module>
    <module>jedis/jedis-8</module>
    <module>spring-boot/boot-2</module>
    <module>spring-boot/boot-4</module>
  </modules>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <!-- Both versions of a client compile the same examples. -->
          <compileSourceRoots>
            <root>${project.basedir}/src</root>
            <root>${project.basedir}/../src</root>
          </compileSourceRoots>
          <compilerArgs>
            <arg>-Xlint:all,-classfile,-path,-processing</arg>
          </compilerArgs>
          <failOnWarning>true</failOnWarning>
          <parameters>true</parameters>
        </configuration>
      </plugin>
      <!-- Fills target/dependency, so that an example runs with plain java. -->
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.11.0</version>
        <executions>
          <execution>
            <phase>compile</phase>
            <goals>
              <goal>copy-dependencies</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
