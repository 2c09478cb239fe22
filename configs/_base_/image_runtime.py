_base_ = 'default_runtime.py'

custom_imports = dict(imports=['mmuda_plugin.image'])
default_scope = 'mmseg'
