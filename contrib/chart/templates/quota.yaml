{{- /* The gateway may be a release of its own in the same namespace, so its quota has another name. */}}
{{- if and (not .Values.priorityClassName) (or .Values.agent.enabled .Values.gateway.enabled) }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ if .Values.agent.enabled }}wsync{{ else }}wsync-gateway{{ end }}
  namespace: wsync-system
  labels: {{- include "wsync.labels" . | nindent 4 }}
spec: {{- include "wsync.criticalQuota" . | nindent 2 }}
{{- end }}
