# Four slices and a standby. The state is in Kafka, so the pods need no lasting disk.
apiVersion: v1
kind: ConfigMap
metadata:
  name: keyfold
data:
  pipeline.toml: |
    [kafka]
    brokers = "kafka:9092"

    [[source]]
    topics = ["orders"]

    [table.sales]
    types = { customer_id = "bigint", total = "numeric" }

    [[view]]
    topic = "orders-by-customer"
    partitions = 8
    query = "SELECT customer_id, count(*), sum(total) AS total FROM sales GROUP BY customer_id"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keyfold
spec:
  replicas: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: keyfold }
  template:
    metadata:
      labels: { app: keyfold }
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: { runAsNonRoot: true, fsGroup: 65534 }
      containers:
        - name: keyfold
          image: keyfold
          args: [run, /etc/keyfold/pipeline.toml, --cluster, --slices, "4", --state-dir, /var/cache/keyfold,
                 --memory, 3G, --metrics, "0.0.0.0:9464", --log-format, json]
          ports:
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /ready, port: metrics }
          livenessProbe:
            httpGet: { path: /health, port: metrics }
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          volumeMounts:
            - { name: pipeline, mountPath: /etc/keyfold }
            - { name: cache, mountPath: /var/cache/keyfold }
      volumes:
        - { name: pipeline, configMap: { name: keyfold } }
        - { name: cache, emptyDir: {} }
