apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ b64enc "example" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ .Values.backupSize }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-schema
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - {name: schema, image: "example.com/schema:1"}
