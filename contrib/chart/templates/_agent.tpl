{{/*
The Deployment .name of the .component agent or webhook, and its budget. Both run the same program with the
same flags and environment, so that they have the same plugins. One that .answers is behind the Service wsync.
*/}}
{{- define "wsync.agent" -}}
{{- $agent := .root.Values.agent }}
{{- $webhook := .root.Values.webhook }}
{{- $dns := .root.Values.dns }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  namespace: wsync-system
  labels: {{- include "wsync.labels" .root | nindent 4 }}
spec:
  replicas: {{ .replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "wsync.selector" .component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "wsync.selector" .component | nindent 8 }}
        {{- range $key, $value := $agent.podLabels }}
        {{ toJson $key }}: {{ toJson $value }}
        {{- end }}
      {{- with $agent.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: wsync
      {{- include "wsync.serverPod" (dict "root" .root "component" .component) | nindent 6 }}
      containers:
        - name: {{ .component }}
          {{- include "wsync.container" .root | nindent 10 }}
          args:
            - agent
            - --log-level={{ $agent.logLevel }}
            {{- if $webhook.enabled }}
            - --webhook-bind-address=:{{ $webhook.port }}
            - --webhook-endpoint=wsync-system/wsync
            {{- end }}
            {{- if $dns.enabled }}
            - --dns-namespace=wsync-system
            - {{ printf "--cluster-domain=%s" $dns.clusterDomain | toJson }}
            {{- end }}
            {{- range $agent.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- if eq .component "webhook" }}
            - {name: WSYNC_WEBHOOK_ONLY, value: "true"}
            {{- end }}
            {{- range $agent.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
            {{- if .answers }}
            - {name: webhook, containerPort: {{ $webhook.port }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          {{- if .answers }}
          {{- /* It goes on answering until the Service has dropped it. */}}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          {{- with .resources }}
          resources: {{ toJson . }}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  namespace: wsync-system
  labels: {{- include "wsync.labels" .root | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "wsync.selector" .component | nindent 6 }}
{{- end }}
