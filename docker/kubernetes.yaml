# Set the image, the servers and the topics, and make the secret:
#   kubectl create secret generic streamborn --from-literal=KAFKA_PASSWORD=...
#   kubectl apply --filename docker/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamborn
data:
  job.toml: |
    [source]
    type = "kafka"
    bootstrap_servers = "kafka:9093"
    topic = "tickets"
    group_id = "streamborn"
    tls = true
    sasl = { mechanism = "SCRAM-SHA-512", username = "router", password = "${KAFKA_PASSWORD}" }

    [sink]
    type = "kafka"
    bootstrap_servers = "kafka:9093"
    topic = "predictions"
    tls = true
    sasl = { mechanism = "SCRAM-SHA-512", username = "router", password = "${KAFKA_PASSWORD}" }

    [state]
    path = "/state/job"

    [metrics]
    host = "0.0.0.0"
    port = 9464
---
apiVersion: v1
kind: Service
metadata:
  name: streamborn
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # its metrics matter most during an outage
  selector: { app: streamborn }
  ports:
    - { name: metrics, port: 9464 }
---
# A StatefulSet never runs two pods on one volume, as a Deployment would during an update.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamborn
spec:
  serviceName: streamborn
  replicas: 1
  selector:
    matchLabels: { app: streamborn }
  template:
    metadata:
      labels: { app: streamborn }
    spec:
      terminationGracePeriodSeconds: 60  # for the last checkpoint of a large model
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: streamborn
          image: streamborn:latest
          imagePullPolicy: IfNotPresent
          env:
            - { name: STREAMBORN_LOG_FORMAT, value: json }
          envFrom:
            - secretRef: { name: streamborn }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: job, mountPath: /etc/streamborn, readOnly: true }
            - { name: state, mountPath: /state }
            - { name: state, mountPath: /cache, subPath: cache }
      volumes:
        - name: job
          configMap: { name: streamborn }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
