# The first rule that matches applies. Reads match none, and so are not logged.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
omitManagedFields: true
rules:
  # Reviews are posted, but store nothing.
  - level: None
    resources:
      - group: authentication.k8s.io
      - group: authorization.k8s.io
  - level: None
    users: &controllers [system:apiserver, system:kube-controller-manager, system:node:testbed]
    resources:
      - {group: "", resources: [events]}
      - {group: events.k8s.io, resources: [events]}
      - {group: coordination.k8s.io, resources: [leases]}
  # Secrets of these names hold made-up data, so that a test can follow them by UID.
  - level: RequestResponse
    verbs: [update, patch, delete]
    resources:
      - {group: "", resources: [secrets], resourceNames: [dummy-0, dummy-1, dummy-2, dummy-3]}
  # The request has only the options, with the UID that it names.
  - level: Request
    verbs: [delete]
    resources:
      - {group: "", resources: [secrets]}
  # Logs of failed tests are kept, and must hold no credentials.
  - level: Metadata
    verbs: &writes [create, update, patch, delete, deletecollection]
    resources:
      - {group: "", resources: [secrets, serviceaccounts/token]}
  # These are large, and each bind or import writes some.
  - level: Metadata
    verbs: [create, update, patch]
    resources:
      - {group: apiextensions.k8s.io}
      - {group: admissionregistration.k8s.io}
      - {group: rbac.authorization.k8s.io, resources: [clusterroles]}
      - {group: apis.kcp.io}
  # Who made and who removed a run or a PVC matters, whoever it was.
  - level: RequestResponse
    verbs: [create, delete, deletecollection]
    resources:
      - {group: "", resources: [pods, pods/binding, persistentvolumeclaims]}
      - {group: batch, resources: [jobs]}
  - level: Metadata
    verbs: *writes
    users: *controllers
  - level: RequestResponse
    verbs: *writes
