# The relay as a sidecar (Kubernetes 1.29 or later). It needs a Secret named shop, with the keys
# OUTBOX_DATABASE_URL and SHIPPING_TOKEN, and the image that the Dockerfile builds.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-outbox
data:
  outbox.toml: |
    namespace = "shop-5c1e"

    [relay]
    listen = "0.0.0.0:9464"

    [destinations.shipping]
    type = "http"
    url = "https://api.example.com/shipments"
    headers = { Authorization = "Bearer ${SHIPPING_TOKEN}" }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      # A sidecar gets SIGTERM once the application has exited: 30 s for that, 40 s for the relay.
      terminationGracePeriodSeconds: 70
      initContainers:
        - name: migrate
          image: registry.example.com/onceward:0.2.0
          args: [migrate, --config, /etc/outbox/outbox.toml]
          envFrom: &secrets
            - secretRef: { name: shop }
          volumeMounts: &settings
            - { name: settings, mountPath: /etc/outbox, readOnly: true }
          securityContext: &confined
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
        - name: relay
          restartPolicy: Always
          image: registry.example.com/onceward:0.2.0
          args: [relay, --config, /etc/outbox/outbox.toml, --log-format, json]
          envFrom: *secrets
          volumeMounts: *settings
          securityContext: *confined
          ports:
            - { name: outbox, containerPort: 9464 }
          # No readiness probe: it would take the application out of service along with the relay.
          startupProbe:
            httpGet: { path: /livez, port: outbox }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /livez, port: outbox }
            timeoutSeconds: 10
          resources:
            requests: { cpu: 100m, memory: 256Mi }
      containers:
        - name: shop
          image: registry.example.com/shop:1.0.0
          env:
            - name: OUTBOX_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: shop, key: OUTBOX_DATABASE_URL }
      volumes:
        - name: settings
          configMap: { name: shop-outbox }
