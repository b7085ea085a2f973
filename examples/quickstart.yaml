# Three brokers and a topic. Clients in the same namespace connect to demo-bootstrap:9092.
apiVersion: klamm.dev/v1alpha1
kind: KafkaCluster
metadata:
  name: demo
spec:
  replicas: 3
  storage:
    size: 10Gi
---
apiVersion: klamm.dev/v1alpha1
kind: Topic
metadata:
  name: orders
spec:
  cluster:
    name: demo
  partitions: 12
  config:
    retention.ms: 604800000
