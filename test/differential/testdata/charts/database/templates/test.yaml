apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  labels: {role: client}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: hook-succeeded
    {{- if .Values.failTest }}
    testbed.wsync.test/outcome: fail
    {{- end }}
spec:
  restartPolicy: Never
  containers:
    - {name: query, image: "example.com/database:{{ .Values.tag }}"}
