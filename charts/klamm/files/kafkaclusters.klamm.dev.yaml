# Generated: UPDATE_CRDS=1 cargo test -p klamm-operator
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: kafkaclusters.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: KafkaCluster
    plural: kafkaclusters
    shortNames:
    - klc
    singular: kafkacluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.replicas
      name: Brokers
      type: integer
    - jsonPath: .status.readyReplicas
      name: Available
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.image
      name: Image
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cluster of Klamm brokers. Clients connect to the Service NAME-bootstrap on port 9092.
        properties:
          spec:
            description: The cluster that is wanted.
            properties:
              config:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: |-
                  Keys of server.properties, as strings, numbers or booleans. Defaults for topics change live;
                  a change of any other key restarts the brokers one by one.
                maxProperties: 256
                type: object
              image:
                description: The brokers' image in full. It overrides `version`.
                nullable: true
                pattern: ^\S+$
                type: string
              replicas:
                default: 3
                description: The number of brokers. It can rise but not fall. New brokers take only new partitions.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
                x-kubernetes-validations:
                - message: 'a cluster cannot shrink: partitions cannot be moved off a broker'
                  rule: self >= oldSelf
              resources:
                description: Each broker's CPU and memory. If empty, it requests 100m and 128Mi, and has no limits.
                properties:
                  limits:
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: The most that the container may use, as in a pod. Memory includes its page cache.
                    type: object
                  requests:
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: What is reserved for the container, as in a pod.
                    type: object
                type: object
              storage:
                default:
                  deleteWithCluster: false
                  size: 10Gi
                description: Each broker's volume.
                properties:
                  className:
                    description: 'The claims'' storage class. Unset: Kubernetes'' default class. It cannot be changed.'
                    maxLength: 253
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: className is immutable
                      rule: self == oldSelf
                  deleteWithCluster:
                    default: false
                    description: |-
                      Whether deleting the cluster deletes its claims. Otherwise they stay, and a cluster made
                      again under the same name takes them back.
                    type: boolean
                  size:
                    default: 10Gi
                    description: The size of each claim. It cannot be changed.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: size must be a quantity above zero, such as 10Gi
                      rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))
                    - message: storage cannot be resized
                      rule: '!isQuantity(self) || quantity(self) == quantity(oldSelf)'
                type: object
                x-kubernetes-validations:
                - message: className is immutable
                  rule: has(self.className) == has(oldSelf.className)
              version:
                description: |-
                  The tag of the brokers' image. Unset, a cluster keeps the image that it runs, and a new one
                  takes the operator's. A change restarts the brokers one by one.
                nullable: true
                pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$
                type: string
            type: object
          status:
            description: What the operator last found.
            nullable: true
            properties:
              clusterId:
                description: The id that the cluster took when it formed.
                nullable: true
                type: string
              conditions:
                description: |-
                  One of three is true: Ready; Reconciling, which names what is waited for; or Stalled, which
                  names what someone must change.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              defaultReplicationFactor:
                description: The replication factor for a Topic that names none.
                format: int16
                maximum: 32767.0
                minimum: -32768.0
                nullable: true
                type: integer
              image:
                description: The last image on which all brokers were ready.
                nullable: true
                type: string
              listeners:
                description: Where clients connect. Listed from when the cluster is first ready.
                items:
                  properties:
                    bootstrapServers:
                      description: The value for a client's bootstrap.servers.
                      type: string
                    name:
                      description: The listener's name.
                      type: string
                  required:
                  - bootstrapServers
                  - name
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                nullable: true
                type: integer
              readyReplicas:
                description: How many of those pods are ready.
                format: int32
                nullable: true
                type: integer
              replicas:
                description: How many brokers have a pod.
                format: int32
                nullable: true
                type: integer
              voters:
                description: How many brokers, counting from the first, vote in the quorum.
                format: int32
                nullable: true
                type: integer
              warnings:
                description: What has no effect or is unsafe, but stops nothing.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: KafkaCluster
        type: object
        x-kubernetes-validations:
        - message: the name must start with a letter and have at most 46 letters, digits and hyphens
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,44}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
