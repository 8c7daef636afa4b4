<app_init_data>
<authenticator>SECRET</authenticator>
<project_preferences><ncpus>9</ncpus></app_init_data><!-- <a></project_preferences>
<host_info><gpu_type>X</gpu_type></host_info>
<project_dir>/data/a&b</project_dir>
<shm_key>-1</shm_key>
<gpu_type></gpu_type>
<gpu_device_num>-1</gpu_device_num>
<ncpus>2.000000</ncpus>
</app_init_data>
