apiVersion: v2
name: ooc-stream
description: Fair moderation verdicts on your own Kafka and PostgreSQL.
version: 0.3.0
appVersion: "0.3.0"
