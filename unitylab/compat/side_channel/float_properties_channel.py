from unitylab.wire.channels import FloatPropertiesChannel

__all__ = ["FloatPropertiesChannel"]
