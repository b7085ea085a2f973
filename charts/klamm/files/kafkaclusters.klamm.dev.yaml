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
    - jsonPath: .status.protocolVersion
      name: Protocol
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cluster of Klamm brokers. By default, clients connect to the Service NAME-bootstrap on port 9092.
        properties:
          spec:
            description: The cluster that is wanted.
            properties:
              allowedNamespaces:
                description: 'Resources in other namespaces that may name this cluster. Unset: none.'
                nullable: true
                properties:
                  topics:
                    description: |-
                      The namespaces whose Topics may name this cluster, or `*` for all. Each can then take on, change
                      and delete any topic that no older Topic manages.
                    items:
                      pattern: ^(\*|[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$
                      type: string
                    type: array
                type: object
              authorization:
                default:
                  enabled: false
                description: Whether ACLs are enforced. A change restarts the brokers and controllers one by one.
                properties:
                  enabled:
                    default: false
                    description: Whether clients may do only what ACLs allow them.
                    type: boolean
                  superUsers:
                    description: |-
                      Users who may do anything: `admin` for a password, `CN=admin` for a certificate, and
                      `ANONYMOUS` for every client of a listener without authentication.
                    items:
                      maxLength: 512
                      pattern: ^[^;\x00-\x20]([^;\x00-\x1f]*[^;\x00-\x20])?$
                      type: string
                    maxItems: 100
                    type: array
                type: object
              canary:
                default:
                  enabled: false
                description: A pod that keeps writing and reading through every broker, and reports on it to Prometheus.
                properties:
                  enabled:
                    default: false
                    description: Whether there is a Deployment NAME-canary. It makes the topic `__klamm_canary`.
                    type: boolean
                type: object
              certificates:
                default:
                  clientCa: {}
                  internalCa: {}
                description: The cluster's CAs, and the lifetime of what they sign. No change restarts anything.
                properties:
                  clientCa:
                    default: {}
                    description: The CA that clients see. It signs the certificates of listeners and of users.
                    properties:
                      gracePeriod:
                        description: |-
                          How long brokers go on accepting the certificates of a CA that was replaced. Unset: until
                          it expires for the client CA, and 0s for the internal one, or 5m while there is a canary.
                        maxLength: 24
                        minLength: 2
                        nullable: true
                        pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                        type: string
                      renewBefore:
                        description: 'How long before its end the CA is replaced. Unset: a third of its validity.'
                        maxLength: 24
                        minLength: 2
                        nullable: true
                        pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                        type: string
                      replacedAt:
                        description: Any new value, such as the time, replaces the CA now.
                        maxLength: 64
                        nullable: true
                        type: string
                      secretName:
                        description: |-
                          A Secret with a CA in tls.crt and tls.key, and with its root in ca.crt if it is not one
                          itself. Unset: the operator makes the CA.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      validity:
                        description: 'How long a new CA lasts. Unset: 87600h.'
                        maxLength: 24
                        minLength: 2
                        nullable: true
                        pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: validity must be at least 10m
                      rule: '!has(self.validity) || duration(self.validity) >= duration(''10m'')'
                    - message: renewBefore must be at least 5m, and less than validity
                      rule: '!has(self.renewBefore) || duration(self.renewBefore) >= duration(''5m'') && duration(self.renewBefore) < duration(has(self.validity) ? self.validity : ''87600h'')'
                    - message: a CA that secretName supplies is replaced by changing that Secret
                      rule: '!has(self.secretName) || !(has(self.validity) || has(self.renewBefore) || has(self.replacedAt))'
                  internalCa:
                    default: {}
                    description: The CA of the quorum and of replication. It signs those of nodes and of the operator.
                    properties:
                      gracePeriod:
                        description: |-
                          How long brokers go on accepting the certificates of a CA that was replaced. Unset: until
                          it expires for the client CA, and 0s for the internal one, or 5m while there is a canary.
                        maxLength: 24
                        minLength: 2
                        nullable: true
                        pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                        type: string
                      renewBefore:
                        description: 'How long before its end the CA is replaced. Unset: a third of its validity.'
                        maxLength: 24
                        minLength: 2
                        nullable: true
                        pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                        type: string
                      replacedAt:
                        description: Any new value, such as the time, replaces the CA now.
                        maxLength: 64
                        nullable: true
                        type: string
                      secretName:
                        description: |-
                          A Secret with a CA in tls.crt and tls.key, and with its root in ca.crt if it is not one
                          itself. Unset: the operator makes the CA.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      validity:
                        description: 'How long a new CA lasts. Unset: 87600h.'
                        maxLength: 24
                        minLength: 2
                        nullable: true
                        pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: validity must be at least 10m
                      rule: '!has(self.validity) || duration(self.validity) >= duration(''10m'')'
                    - message: renewBefore must be at least 5m, and less than validity
                      rule: '!has(self.renewBefore) || duration(self.renewBefore) >= duration(''5m'') && duration(self.renewBefore) < duration(has(self.validity) ? self.validity : ''87600h'')'
                    - message: a CA that secretName supplies is replaced by changing that Secret
                      rule: '!has(self.secretName) || !(has(self.validity) || has(self.renewBefore) || has(self.replacedAt))'
                  renewBefore:
                    description: 'How long before its end a certificate is renewed. Unset: a third of its validity.'
                    maxLength: 24
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                    type: string
                  renewedAt:
                    description: Any new value, such as the time, renews all these certificates now.
                    maxLength: 64
                    nullable: true
                    type: string
                  validity:
                    description: 'How long the certificates of brokers, users and the operator last. Unset: 8760h.'
                    maxLength: 24
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: validity must be at least 10m
                  rule: '!has(self.validity) || duration(self.validity) >= duration(''10m'')'
                - message: renewBefore must be at least 5m, and less than validity
                  rule: '!has(self.renewBefore) || duration(self.renewBefore) >= duration(''5m'') && duration(self.renewBefore) < duration(has(self.validity) ? self.validity : ''8760h'')'
              config:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: |-
                  Keys of server.properties, as strings, numbers or booleans. Those that brokers can change live
                  are changed so; a change of any other key restarts the brokers one by one.
                maxProperties: 256
                type: object
              controllers:
                default:
                  dedicated: false
                  replicas: 3
                  storageSize: 2Gi
                description: The nodes that keep the cluster's metadata, and elect its controller.
                properties:
                  dedicated:
                    default: false
                    description: |-
                      Whether the voters are pods of their own that hold no partitions: NAME-controller-N, with node
                      ids from 10000. It cannot be changed.
                    type: boolean
                    x-kubernetes-validations:
                    - message: dedicated is immutable
                      rule: self == oldSelf
                  replicas:
                    default: 3
                    description: |-
                      How many nodes vote: 1, 3, 5 or 7. Unless they are dedicated, these are the first brokers, in
                      the largest odd number that fits.
                    enum:
                    - 1
                    - 3
                    - 5
                    - 7
                    format: int32
                    type: integer
                  resources:
                    description: Each dedicated controller's CPU and memory. If empty, it requests 100m and 128Mi.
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
                  storageSize:
                    default: 2Gi
                    description: The least size of each dedicated controller's claim, which has the class of `storage`.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: it must be a quantity above zero, such as 10Gi
                      rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))
                type: object
              image:
                description: The brokers' image in full. It overrides `version`.
                nullable: true
                pattern: ^\S+$
                type: string
              listeners:
                default:
                - name: plain
                  port: 9092
                  tls: false
                  type: Internal
                description: |-
                  Where and how clients connect. Adding or removing one, or changing its tls or
                  authentication, restarts the brokers one by one.
                items:
                  properties:
                    advertisedHost:
                      description: The host that every broker gives to clients, with {id} for its node id.
                      maxLength: 253
                      nullable: true
                      pattern: ^([-a-z0-9.]|\{id\})+$|^[0-9a-f]*:[0-9a-f:]+$
                      type: string
                    allowedPeers:
                      description: 'Who may connect, as in a NetworkPolicy''s `from`. Unset: anyone.'
                      items:
                        description: NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of fields are allowed
                        properties:
                          ipBlock:
                            description: ipBlock defines policy on a particular IPBlock. If this field is set then neither of the other fields can be.
                            properties:
                              cidr:
                                description: cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                type: string
                              except:
                                description: except is a slice of CIDRs that should not be included within an IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected if they are outside the cidr range
                                items:
                                  type: string
                                type: array
                            required:
                            - cidr
                            type: object
                          namespaceSelector:
                            description: |-
                              namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                              If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                items:
                                  description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector applies to.
                                      type: string
                                    operator:
                                      description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                      items:
                                        type: string
                                      type: array
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                          podSelector:
                            description: |-
                              podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                              If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                                items:
                                  description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector applies to.
                                      type: string
                                    operator:
                                      description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                      items:
                                        type: string
                                      type: array
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                        type: object
                      maxItems: 64
                      minItems: 1
                      nullable: true
                      type: array
                    authentication:
                      description: How clients prove who they are. Unset, they do not, which NodePort and LoadBalancer must state.
                      nullable: true
                      properties:
                        type:
                          description: None, ScramSha512 for a password, or Tls for a certificate from the client CA.
                          enum:
                          - None
                          - ScramSha512
                          - Tls
                          type: string
                      required:
                      - type
                      type: object
                    bootstrap:
                      description: Settings for the Service that clients bootstrap from.
                      nullable: true
                      properties:
                        advertisedHost:
                          description: The host that clients are given, in place of the Service's.
                          maxLength: 253
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$|^[0-9a-f]*:[0-9a-f:]+$
                          type: string
                        advertisedPort:
                          description: The port that clients are given, in place of the Service's.
                          format: uint16
                          maximum: 65535.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for this Service alone.
                          type: object
                        nodePort:
                          description: 'The Service''s node port. Unset: Kubernetes picks one.'
                          format: uint16
                          maximum: 65535.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                      type: object
                    brokers:
                      description: Settings for single brokers.
                      items:
                        properties:
                          advertisedHost:
                            description: The host that clients are given, in place of the Service's.
                            maxLength: 253
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$|^[0-9a-f]*:[0-9a-f:]+$
                            type: string
                          advertisedPort:
                            description: The port that clients are given, in place of the Service's.
                            format: uint16
                            maximum: 65535.0
                            minimum: 1.0
                            nullable: true
                            type: integer
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations for this Service alone.
                            type: object
                          id:
                            description: The broker's node id.
                            format: int32
                            minimum: 0.0
                            type: integer
                          nodePort:
                            description: 'The Service''s node port. Unset: Kubernetes picks one.'
                            format: uint16
                            maximum: 65535.0
                            minimum: 1.0
                            nullable: true
                            type: integer
                        required:
                        - id
                        type: object
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-map-keys:
                      - id
                      x-kubernetes-list-type: map
                    certificate:
                      description: 'The certificate that brokers present. Unset: one from the client CA, for all their addresses.'
                      nullable: true
                      properties:
                        extraNames:
                          description: Further DNS names and IP addresses for the operator's certificate.
                          items:
                            maxLength: 253
                            pattern: ^(\*\.)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$|^[0-9a-f]*:[0-9a-f:]+$
                            type: string
                          maxItems: 100
                          type: array
                        secretName:
                          description: A Secret with tls.crt and tls.key, and with ca.crt unless clients trust its issuer already.
                          maxLength: 253
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: names cannot be added to a certificate that secretName supplies
                        rule: '!(has(self.secretName) && has(self.extraNames))'
                    name:
                      description: Also part of the names of its Services.
                      maxLength: 15
                      pattern: ^[a-z][a-z0-9]*$
                      type: string
                      x-kubernetes-validations:
                      - message: controller, replication and metrics are the names of the brokers' own ports
                        rule: '!(self in [''controller'', ''replication'', ''metrics''])'
                    nodeAddressType:
                      description: 'Which of its node''s addresses a broker gives to clients. Unset: the pod''s hostIP.'
                      enum:
                      - ExternalDNS
                      - ExternalIP
                      - InternalDNS
                      - InternalIP
                      - Hostname
                      - null
                      nullable: true
                      type: string
                    port:
                      description: |-
                        The port of the pods and of their Services. It cannot be changed, since clients would lose each
                        broker until it had restarted.
                      format: uint16
                      maximum: 65535.0
                      minimum: 1024.0
                      type: integer
                      x-kubernetes-validations:
                      - message: 9090, 9091 and 9404 are the brokers' own ports
                        rule: '!(self in [9090, 9091, 9404])'
                      - message: 'port is immutable: add a listener with another name, and then remove this one'
                        rule: self == oldSelf
                    service:
                      description: Settings for all of the listener's Services.
                      nullable: true
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for each Service.
                          type: object
                        externalTrafficPolicy:
                          description: As in a Service.
                          enum:
                          - Cluster
                          - Local
                          - null
                          nullable: true
                          type: string
                        loadBalancerClass:
                          description: As in a Service, where it cannot be changed.
                          nullable: true
                          type: string
                        loadBalancerSourceRanges:
                          description: The CIDR ranges that the load balancers admit.
                          items:
                            type: string
                          minItems: 1
                          nullable: true
                          type: array
                      type: object
                    tls:
                      default: false
                      description: Whether connections are encrypted.
                      type: boolean
                    type:
                      default: Internal
                      description: |-
                        Internal leads clients to the pods' DNS names. Each other type makes a Service of that type
                        for every broker, and one to bootstrap from.
                      enum:
                      - Internal
                      - ClusterIP
                      - NodePort
                      - LoadBalancer
                      type: string
                  required:
                  - name
                  - port
                  type: object
                  x-kubernetes-validations:
                  - message: 'a listener that is reached from outside must state its authentication, if only as {type: None}'
                    rule: self.type in ['Internal', 'ClusterIP'] || has(self.authentication)
                  - message: 'authentication by Tls needs tls: true'
                    rule: self.tls || !has(self.authentication) || self.authentication.type != 'Tls'
                  - message: 'certificate needs tls: true'
                    rule: self.tls || !has(self.certificate)
                  - message: an Internal listener has no service, bootstrap, brokers or advertisedHost
                    rule: self.type != 'Internal' || !(has(self.service) || has(self.bootstrap) || has(self.brokers) || has(self.advertisedHost))
                  - message: externalTrafficPolicy needs the type NodePort or LoadBalancer
                    rule: self.type != 'ClusterIP' || !has(self.service) || !has(self.service.externalTrafficPolicy)
                  - message: nodeAddressType needs the type NodePort
                    rule: self.type == 'NodePort' || !has(self.nodeAddressType)
                  - message: loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer
                    rule: self.type == 'LoadBalancer' || !has(self.service) || !(has(self.service.loadBalancerClass) || has(self.service.loadBalancerSourceRanges))
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: each listener needs a port of its own
                  rule: self.all(one, self.exists_one(other, other.port == one.port))
              networkPolicy:
                default:
                  enabled: true
                description: The policy that closes the internal ports, and narrows listeners to their `allowedPeers`.
                properties:
                  enabled:
                    default: true
                    description: Whether the operator keeps a NetworkPolicy for the cluster's pods.
                    type: boolean
                type: object
              paused:
                default: false
                description: While true, the operator changes nothing about the cluster. Its Topics are still looked after.
                type: boolean
              podTemplate:
                description: |-
                  A pod's `metadata` and `spec`, merged over each broker's and controller's as kubectl merges a
                  strategic patch. The container is called kafka. A change restarts them one by one.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              protocolVersion:
                description: |-
                  The protocol level. While it stays at one that the last version supports, that version can be
                  gone back to. Unset, the level rises as soon as every node is healthy on a new version.
                format: int16
                maximum: 32767.0
                minimum: 1.0
                nullable: true
                type: integer
              rack:
                description: 'Gives each broker a rack, so that a partition''s replicas go to different ones. Unset: no racks.'
                nullable: true
                properties:
                  topologyKey:
                    description: The label of Kubernetes' nodes whose value is the rack, such as topology.kubernetes.io/zone.
                    maxLength: 317
                    pattern: ^([a-z0-9][a-z0-9.-]*/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$
                    type: string
                required:
                - topologyKey
                type: object
              rebalance:
                default:
                  mode: OnScale
                  throttle: 100Mi
                description: When and how fast partitions move between brokers.
                properties:
                  approvedPlan:
                    description: 'In Manual mode, the plan that may be carried out: its id, from `status.rebalance.plan`.'
                    maxLength: 64
                    type: string
                  mode:
                    default: OnScale
                    description: |-
                      OnScale moves partitions when the number of brokers changes. Continuous also corrects skew.
                      Manual plans what Continuous would do, and waits for `approvedPlan`.
                    enum:
                    - OnScale
                    - Continuous
                    - Manual
                    type: string
                  throttle:
                    default: 100Mi
                    description: |-
                      The most bytes a second that a broker sends, and that it fetches, for replicas that move. A move
                      ends only if this is above the rate at which its partition is written.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: it must be a quantity above zero, such as 10Gi
                      rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))
                type: object
              replicas:
                default: 3
                description: |-
                  The number of brokers. New ones get their share of the partitions. Those that leave are
                  drained first, which is refused while a topic has more replicas than there would be brokers.
                format: int32
                maximum: 1000.0
                minimum: 1.0
                type: integer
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
              restartedAt:
                description: Any text, such as the time. A change restarts the brokers and controllers one by one.
                maxLength: 256
                type: string
              stopped:
                default: false
                description: While true, the cluster has no pods. Its claims are kept.
                type: boolean
              storage:
                default:
                  deleteWithCluster: false
                  size: 10Gi
                description: Each broker's volumes.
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
                      Whether claims are deleted with the cluster, and with a broker that has left it. Otherwise they
                      stay, and a cluster made again under the same name takes them back.
                    type: boolean
                  extraVolumes:
                    description: |-
                      More claims for each broker, each a data directory of its own that takes new replicas. Adding
                      one restarts the brokers one by one. None can be removed once it has been bound.
                    items:
                      properties:
                        className:
                          description: 'The claims'' storage class. Unset: that of the first claim. Claims that are bound keep theirs.'
                          maxLength: 253
                          nullable: true
                          type: string
                        name:
                          description: The volume's name. Its claims are called data-VOLUME-NAME-kafka-N.
                          maxLength: 32
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        size:
                          description: The least size of each claim.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: it must be a quantity above zero, such as 10Gi
                            rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))
                      required:
                      - name
                      - size
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  size:
                    default: 10Gi
                    description: |-
                      The least size of each broker's first claim. Raising it grows the claims, if their class
                      allows that; lowering it affects only new claims.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: it must be a quantity above zero, such as 10Gi
                      rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))
                type: object
                x-kubernetes-validations:
                - message: className is immutable
                  rule: has(self.className) == has(oldSelf.className)
              version:
                description: |-
                  The tag of the brokers' image. Unset, a cluster keeps the image that it runs, and a new one
                  takes the operator's. A new image is checked, and then the brokers restart one by one.
                nullable: true
                pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$
                type: string
            type: object
          status:
            description: What the operator last found.
            nullable: true
            properties:
              certificates:
                description: When the certificates expire.
                nullable: true
                properties:
                  clientCaNotAfter:
                    description: When the client CA expires.
                    format: date-time
                    type: string
                  internalCaNotAfter:
                    description: When the internal CA expires.
                    format: date-time
                    type: string
                  notAfter:
                    description: When the first of the certificates of the nodes and the operator expires.
                    format: date-time
                    type: string
                  revision:
                    description: Changes whenever a certificate or a CA does.
                    type: string
                required:
                - clientCaNotAfter
                - internalCaNotAfter
                - notAfter
                - revision
                type: object
              clusterId:
                description: The id that the cluster took when it formed.
                nullable: true
                type: string
              conditions:
                description: |-
                  One of three is true: Ready; Reconciling, which names what is waited for; or Stalled, which
                  names what someone must change. None is for a cluster that is paused or stopped.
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
              nodes:
                description: Each broker and controller, with its version.
                items:
                  properties:
                    id:
                      description: The node's id.
                      format: int32
                      type: integer
                    version:
                      description: The release of Klamm that it last ran.
                      type: string
                  required:
                  - id
                  - version
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                nullable: true
                type: integer
              protocolVersion:
                description: The protocol level in force.
                format: int16
                maximum: 32767.0
                minimum: -32768.0
                nullable: true
                type: integer
              readyReplicas:
                description: How many of those pods are ready.
                format: int32
                nullable: true
                type: integer
              rebalance:
                description: The moves that are planned or under way, for a change of size or against skew.
                nullable: true
                properties:
                  partitions:
                    description: How many partitions the plan changes.
                    format: int32
                    type: integer
                  plan:
                    description: The plan's id. The ConfigMap NAME-rebalance lists its moves.
                    type: string
                  remainingBytes:
                    description: How many bytes those have to copy, by their sizes when the plan was made.
                    format: int64
                    type: integer
                  remainingPartitions:
                    description: How many of those have yet to arrive.
                    format: int32
                    type: integer
                  state:
                    description: Whether the plan is being carried out, or waits for approval.
                    enum:
                    - AwaitingApproval
                    - Moving
                    type: string
                required:
                - partitions
                - plan
                - remainingBytes
                - remainingPartitions
                - state
                type: object
              replicas:
                description: How many brokers have a pod.
                format: int32
                nullable: true
                type: integer
              rollback:
                description: Whether the last change of image can be taken back.
                nullable: true
                properties:
                  image:
                    description: The image that the cluster ran before this one.
                    type: string
                  message:
                    description: What that takes, or why it cannot.
                    nullable: true
                    type: string
                  possible:
                    description: Whether it can go back to that image.
                    type: boolean
                required:
                - image
                - possible
                type: object
              voters:
                description: How many nodes vote in the quorum.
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
        - message: with dedicated controllers, the name must have at most 41 characters
          rule: '!self.spec.controllers.dedicated || size(self.metadata.name) <= 41'
        - message: the name must start with a letter and have at most 46 letters, digits and hyphens
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,44}[a-z0-9])?$')
        - message: the names of the cluster and of a listener with Services may have 52 characters together
          rule: self.spec.listeners.all(it, it.type == 'Internal' || size(self.metadata.name) + size(it.name) <= 52)
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
