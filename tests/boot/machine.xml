<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
 <object type="Machine" os_index="0" cpuset="0xf" complete_cpuset="0xf" nodeset="0x7" complete_nodeset="0x7" allowed_cpuset="0xf" allowed_nodeset="0x7">
  <object type="Package" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
   <object type="NUMANode" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1"/>
   <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
   <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-1f]">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[1a-1b]" pci_busid="0000:10:01.0" pci_type="0604 [0000:0000] [0000:0000] 00">
     <object type="PCIDev" pci_busid="0000:1a:00.0" pci_type="0207 [0000:0000] [0000:0000] 00"/>
     <object type="PCIDev" pci_busid="0000:1b:00.0" pci_type="0207 [0000:0000] [0000:0000] 00"/>
    </object>
    <object type="PCIDev" pci_busid="0000:1c:00.0" pci_type="0207 [0000:0000] [0000:0000] 00"/>
   </object>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[20-20]">
    <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0207 [0000:0000] [0000:0000] 00"/>
   </object>
  </object>
  <object type="Package" os_index="1" cpuset="0xc" complete_cpuset="0xc" nodeset="0x6" complete_nodeset="0x6">
   <object type="Group" cpuset="0x4" complete_cpuset="0x4" nodeset="0x2" complete_nodeset="0x2">
    <object type="NUMANode" os_index="1" cpuset="0x4" complete_cpuset="0x4" nodeset="0x2" complete_nodeset="0x2"/>
    <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x2" complete_nodeset="0x2"/>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[80-80]">
     <object type="PCIDev" pci_busid="0000:80:00.0" pci_type="0207 [0000:0000] [0000:0000] 00"/>
    </object>
   </object>
   <object type="Group" cpuset="0x8" complete_cpuset="0x8" nodeset="0x4" complete_nodeset="0x4">
    <object type="NUMANode" os_index="2" cpuset="0x8" complete_cpuset="0x8" nodeset="0x4" complete_nodeset="0x4"/>
    <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x4" complete_nodeset="0x4"/>
    <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[90-90]">
     <object type="PCIDev" pci_busid="0000:90:00.0" pci_type="0207 [0000:0000] [0000:0000] 00"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[f0-f0]">
   <object type="PCIDev" pci_busid="0000:f0:00.0" pci_type="0207 [0000:0000] [0000:0000] 00"/>
  </object>
 </object>
</topology>
