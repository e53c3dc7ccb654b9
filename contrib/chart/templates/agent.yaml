{{- if ne .Release.Namespace "wsync-system" }}
  {{- fail "wsync runs in the namespace wsync-system: pass --namespace wsync-system --create-namespace" }}
{{- end }}
{{- if .Values.agent.enabled }}
{{- $webhook := .Values.webhook }}
{{- $apart := and $webhook.enabled $webhook.replicas }}
{{ include "wsync.agent" (dict "root" . "name" "wsync" "component" "agent" "replicas" .Values.agent.replicas
  "resources" .Values.agent.resources "answers" (and $webhook.enabled (not $apart))) }}
{{- if $apart }}
---
{{ include "wsync.agent" (dict "root" . "name" "wsync-webhook" "component" "webhook" "replicas" $webhook.replicas
  "resources" $webhook.resources "answers" true) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: wsync-metrics
  namespace: wsync-system
  labels:
    {{- include "wsync.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "wsync.selector" "agent" | nindent 4 }}
  ports: [{name: metrics, port: 8080, targetPort: metrics}]
{{- if .Values.webhook.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: wsync
  namespace: wsync-system
  labels: {{- include "wsync.labels" . | nindent 4 }}
spec:
  {{- /* Only pods with a port of this name count. So an earlier release's agents answer for as long as they run. */}}
  selector: {app.kubernetes.io/name: wsync}
  ports: [{name: webhook, port: 443, targetPort: webhook}]
{{- end }}
{{- end }}
