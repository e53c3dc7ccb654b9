{{- if and (not .Values.priorityClassName) (or .Values.agent.enabled .Values.gateway.enabled) }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: wsync
  namespace: wsync-system
  labels: {{- include "wsync.labels" . | nindent 4 }}
spec: {{- include "wsync.criticalQuota" . | nindent 2 }}
{{- end }}
