package cloud

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	driver = "volumes.testbed.wsync.test"

	// The volume binder asks a driver for a volume by the first, and leaves its deletion to the second.
	wantedFrom    = "volume.kubernetes.io/storage-provisioner"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
)

func (c *cloud) serveClaim(ctx context.Context, pvc *corev1.PersistentVolumeClaim) error {
	switch {
	case pvc.Annotations[wantedFrom] != driver || pvc.DeletionTimestamp != nil:
		return nil
	case pvc.Spec.VolumeName == "":
		return c.provision(ctx, pvc)
	case pvc.Status.Phase == corev1.ClaimBound && pvc.Status.Capacity.Storage().Cmp(*pvc.Spec.Resources.Requests.Storage()) < 0:
		return c.expand(ctx, pvc)
	}
	return nil
}

// provision makes a volume that is reserved for the PVC. Kubernetes binds the two.
func (c *cloud) provision(ctx context.Context, pvc *corev1.PersistentVolumeClaim) error {
	name := "pvc-" + string(pvc.UID)
	_, err := c.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: driver}},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:                   pvc.Spec.AccessModes,
			Capacity:                      pvc.Spec.Resources.Requests,
			VolumeMode:                    pvc.Spec.VolumeMode,
			StorageClassName:              *pvc.Spec.StorageClassName,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: pvc.Namespace, Name: pvc.Name, UID: pvc.UID,
			},
		},
	}, metav1.CreateOptions{})
	return err
}

func (c *cloud) expand(ctx context.Context, pvc *corev1.PersistentVolumeClaim) error {
	volumes := c.client.CoreV1().PersistentVolumes()
	volume, err := volumes.Get(ctx, pvc.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	volume.Spec.Capacity, pvc.Status.Capacity = pvc.Spec.Resources.Requests, pvc.Spec.Resources.Requests
	if _, err := volumes.Update(ctx, volume, metav1.UpdateOptions{}); err != nil {
		return err
	}
	_, err = c.client.CoreV1().PersistentVolumeClaims(pvc.Namespace).UpdateStatus(ctx, pvc, metav1.UpdateOptions{})
	return err
}

// reclaim deletes a volume whose PVC has gone.
func (c *cloud) reclaim(ctx context.Context, volume *corev1.PersistentVolume) error {
	if volume.Annotations[provisionedBy] != driver || volume.Status.Phase != corev1.VolumeReleased || volume.DeletionTimestamp != nil ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return nil
	}
	return c.client.CoreV1().PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{})
}
