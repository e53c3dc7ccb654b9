tag: "1"
greeting: hello
env: []
podAnnotations: {}
volumes: []
service:
  annotations: {}
  nodePort: null
autoscaling:
  minReplicas: 2
