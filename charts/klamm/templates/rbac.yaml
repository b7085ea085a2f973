apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "klamm.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "klamm.labels" . | nindent 4 }}
---
# Only what the operator does. It reads no Secret, and deletes nothing but pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "klamm.name" . }}
  labels: {{- include "klamm.labels" . | nindent 4 }}
rules:
  - apiGroups: [klamm.dev]
    resources: [kafkaclusters]
    verbs: [get, list, watch]
  # Patched for the finalizer.
  - apiGroups: [klamm.dev]
    resources: [topics]
    verbs: [list, watch, patch]
  - apiGroups: [klamm.dev]
    resources: [kafkaclusters/status, topics/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  # Patched to keep the cluster's identity with its data.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch]
  # Deleted to restart a broker.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "klamm.name" . }}
  labels: {{- include "klamm.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "klamm.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "klamm.name" . }}
    namespace: {{ .Release.Namespace | quote }}
