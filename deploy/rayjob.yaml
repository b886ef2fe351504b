# Records a corpus on KubeRay 1.5.1 or later. Set the image, the bucket and the sizes; see docs/cluster.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: agora2
spec:
  entrypoint: isoloom run agora2 --out s3://bucket/agora2 --workers 512
  backoffLimit: 5 # A new attempt resumes.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    # Ray does not start without a token, and KubeRay makes one only if it is given both of these.
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: head
              image: &image IMAGE
              envFrom: &storage
                - secretRef:
                    name: storage
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: workers
        minReplicas: 0
        maxReplicas: 32
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                envFrom: *storage
                resources:
                  limits: {cpu: "16", memory: 24Gi}
