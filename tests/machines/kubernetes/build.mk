# Kubernetes comes from conda-forge. Without micromamba, its tests are skipped.
ifeq ($(shell uname -m),x86_64)
ifneq ($(shell command -v micromamba),)
KUBERNETES := 1.34.3
KUBERNETES_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mcp-switchboard/kubernetes-$(KUBERNETES)
MACHINE_PRODUCTS += $(DEBIAN12_GUEST) $(IMAGE_ARCHIVE) $(BUILD)/tests/kubernetes/complete

$(BUILD)/tests/kubernetes/complete:
	$(call from_conda_forge,$(KUBERNETES_CACHE),etcd=3.4.16 coredns=1.8.4 \
		$(patsubst %,kubernetes-%=$(KUBERNETES),server node client))
endif
endif
