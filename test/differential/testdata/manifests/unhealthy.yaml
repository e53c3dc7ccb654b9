apiVersion: v1
kind: Pod
metadata: {name: pending}
spec:
  containers: [{name: pending, image: "example.com/bare:1"}]
  volumes: [{name: key, secret: {secretName: missing}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unbound}
spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: fails}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {testbed.wsync.test/outcome: fail}}
    spec:
      restartPolicy: Never
      containers: [{name: fails, image: "example.com/migrate:1"}]
