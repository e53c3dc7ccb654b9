tag: "1"
replicas: 2
backupSize: 1Gi
failTest: false
