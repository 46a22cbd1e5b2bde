// What the tables of most C++ objects would each spell out: paths and mangled names of the standard
// library. It is a part of the tables' format, and cannot change without abi::kVersion.
#pragma once

#include <string_view>

namespace tally {

inline constexpr std::string_view kTablePreface =
    "_ZNSt10_HashtableISt4pairIKNSt8__detail10_Select1stESt8equal_toSt4hash18_Mod_range_hashing"
    "20_Default_ranged_hash20_Prime_rehash_policy17_Hashtable_traitsILb10_Hash_node16_Hashtable_"
    "alloc"
    "_ZNSt14__shared_countILN9__gnu_cxx12_Lock_policyE2EE16_Sp_counted_base10shared_ptr12__shared_"
    "ptr"
    "_ZNSt15__uniq_ptr_implISt14default_delete10unique_ptr11_Tuple_implILm0EJ10_Head_base7_M_head"
    "12__get_helperSt13tuple_elementIXT_ESt5tuple17_Function_handler14_Function_base"
    "_ZNSt8_Rb_treeISt9_IdentitySt4lessSt13_Rb_tree_node18_Rb_tree_node_base17_Rb_tree_iterator"
    "23_Rb_tree_const_iterator15_Rb_tree_header13_Rb_tree_impl16__aligned_membuf9_M_valptrEv"
    "21_M_get_Node_allocatorEv15_M_destroy_node12_M_drop_node11_M_put_node8_M_erase8_S_right"
    "_ZNSt13__atomic_baseSt6atomicESt12memory_order_ZStanSt12memory_orderSt23__memory_order_"
    "modifier"
    "_ZNSt5mutex4lockEv6unlockEv_ZL20__gthread_mutex_lockP15pthread_mutex_t18__gthread_active_pv"
    "_ZNSt6vectorISaIS_EE17_M_realloc_insertIJEEEvN9__gnu_cxx17__normal_iteratorIPEEDpOT_"
    "12_M_check_lenEmPKc11_S_max_sizeERK8max_sizeEv11_S_relocate9push_backE12emplace_back"
    "_ZNSt12_Vector_baseI12_Vector_impl17_Vector_impl_data19_M_get_Tp_allocatorEv13_M_deallocateEP"
    "11_M_allocateEm_ZSt12__relocate_aI_ZSt14__relocate_a_1IENSt9enable_ifIXsrSt24__is_bitwise_"
    "relocatableIT_vE5valueEPE4typeERSaIT0_E_ZSt12__niter_baseIP_ZSt12__miter_base__niter_wrap"
    "_ZSt8_DestroyI_ZNSt12_Destroy_auxILb1EE9__destroyIP__uninitialized_copy_a__copy_move_a"
    "_ZN9__gnu_cxxmiIENS_17__normal_iteratorIT_T0_E15difference_typeERK4baseEv5beginEv3endEv"
    "_ZSt3maxImERKT_S2_S2__ZSt3minImERKT_S2_S2__ZSt8distanceIPKcENSt15iterator_traitsIT_E"
    "_ZSt10__distanceSt26random_access_iterator_tag_ZSt19__iterator_category17iterator_category"
    "_ZSt4moveIREONSt16remove_referenceIT_E4typeEOS_ZSt7forwardIEOT_RNSt16remove_referenceI"
    "_ZSt11__addressofIcEPT_RS0__ZSt9addressofIcEPT_RS0__ZNSt14pointer_traitsIPKcE10pointer_toERS0_"
    "_ZNSt11char_traitsIcE6assignERcRKc4copyEPcPKcm6lengthEPKc7compareE_ZSt23__is_constant_"
    "evaluatedv"
    "_ZN9__gnu_cxx14__alloc_traitsISaIcEcE17_S_select_on_copyERKS1_15_S_always_equalEv"
    "37select_on_container_copy_construction_ZNSt16allocator_traitsISaIcEE10deallocateERS0_Pcm"
    "_ZNKSt15__new_allocatorIcE11_M_max_sizeEv8allocateEmPKv9constructI7destroyI_ZNSaIcEC2ERKS_"
    "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE11_M_is_localEv13_M_local_dataEv"
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE12_Alloc_hiderC2EPcRKS3_10_M_disposeEv"
    "10_M_destroyEm16_M_get_allocatorEv13_M_set_lengthEm9_M_lengthEm11_M_capacityEm7_M_dataEv"
    "17_M_use_local_dataEv15_M_check_lengthEmmPKc13_S_copy_chars7_S_copyEPcPKcm6appendEPKc4sizeEv"
    "12_M_constructIPKcEEvT_S8_St20forward_iterator_tagEN6_Guard5c_strEv5emptyEv5clearEv8capacityEv"
    "__cxx_global_var_init_GLOBAL__sub_I__Z41__static_initialization_and_destruction_0_GLOBAL__N_1"
    "bits/hashtable_policy.hbits/shared_ptr_base.hbits/unique_ptr.hbits/std_function.htuple"
    "bits/stl_tree.hbits/stl_function.hbits/stl_pair.hext/aligned_buffer.hbits/atomic_base.h"
    "bits/std_mutex.h/usr/include/x86_64-linux-gnu/c++/bits/gthr-default.hbits/c++config.h"
    "bits/stl_vector.hbits/vector.tccbits/stl_uninitialized.hbits/stl_construct.hbits/"
    "stl_algobase.h"
    "bits/stl_iterator_base_funcs.hbits/stl_iterator_base_types.hbits/ptr_traits.hbits/move.h"
    "ext/alloc_traits.hbits/alloc_traits.hbits/new_allocator.hbits/allocator.hbits/char_traits.h"
    "iostreambits/basic_string.tccbits/basic_string.h/usr/include/c++/";

}  // namespace tally
