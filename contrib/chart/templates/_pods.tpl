{{/*
What all components share. `wsync install` renders these templates too, with only the
functions in internal/clusters/chart/functions.go and the kinds in internal/clusters/chart/objects.go.
*/}}

{{/* The labels of every object. `wsync install` finds its own by the last. */}}
{{- define "wsync.labels" -}}
app.kubernetes.io/name: wsync
app.kubernetes.io/managed-by: {{ .Release.Service }}
wsync.dev/installed-by: {{ .Release.Service }}
{{- end }}

{{/* The labels of one component's pods. It takes the component's name. */}}
{{- define "wsync.selector" -}}
app.kubernetes.io/name: wsync
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The fields of every pod's spec. */}}
{{- define "wsync.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ toJson . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* Those of a .component's Deployment. No class that an admin can make outranks this one. */}}
{{- define "wsync.serverPod" -}}
{{ include "wsync.pod" .root }}
{{- if not .root.Values.priorityClassName }}
priorityClassName: system-cluster-critical
{{- end }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "wsync.selector" .component | nindent 8 }}
    {{- /* Otherwise the pods that a rollout replaces count too, and the new ones can end up together. */}}
    matchLabelKeys: [pod-template-hash]
{{- end }}

{{/* The spec of a ResourceQuota. An API server may be set to admit that class only where one covers it. */}}
{{- define "wsync.criticalQuota" -}}
hard: {pods: 10k}
scopeSelector:
  matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}]
{{- end }}

{{/* The fields of every container. The image's entry point is wsync. */}}
{{- define "wsync.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (or .Values.image.tag .Chart.AppVersion) | toJson }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
