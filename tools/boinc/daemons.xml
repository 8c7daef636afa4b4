<daemon>
  <cmd>script_validator --app setiathome_v8 --init_script multibeam_check --compare_script multibeam_compare</cmd>
</daemon>
<daemon>
  <cmd>script_assimilator --app setiathome_v8 --script multibeam_assimilate</cmd>
</daemon>
