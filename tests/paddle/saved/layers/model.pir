{
    (%0) = "pd_op.data" () {dtype:float32,name:"x1",place:Place(undefined:0),shape:[1,1,3,3],stop_gradient:[true]} : () -> tensor<1x1x3x3xf32>
    (%1) = "builtin.parameter" () {is_distributed:[false],is_parameter:[true],need_clip:[true],parameter_name:"create_parameter_5.w_0",persistable:[true],stop_gradient:[false],trainable:[true]} : () -> tensor<4xf32>
    (%2) = "builtin.parameter" () {is_distributed:[false],is_parameter:[true],need_clip:[true],parameter_name:"create_parameter_4.w_0",persistable:[true],stop_gradient:[false],trainable:[true]} : () -> tensor<4xf32>
    (%3) = "builtin.parameter" () {is_distributed:[false],is_parameter:[true],need_clip:[true],parameter_name:"create_parameter_3.w_0",persistable:[true],stop_gradient:[false],trainable:[true]} : () -> tensor<4xf32>
    (%4) = "builtin.parameter" () {is_distributed:[false],is_parameter:[true],need_clip:[true],parameter_name:"create_parameter_2.w_0",persistable:[true],stop_gradient:[false],trainable:[true]} : () -> tensor<4xf32>
    (%5) = "builtin.parameter" () {is_distributed:[false],is_parameter:[true],need_clip:[true],parameter_name:"create_parameter_1.w_0",persistable:[true],stop_gradient:[false],trainable:[true]} : () -> tensor<4x1x2x2xf32>
    (%6) = "pd_op.data" () {dtype:float32,name:"x0",place:Place(undefined:0),shape:[-1,2,5,5],stop_gradient:[true]} : () -> tensor<-1x2x5x5xf32>
    (%7) = "pd_op.depthwise_conv2d" (%6, %5) {data_format:"NCHW",dilations:[1,1],groups:2,padding_algorithm:"EXPLICIT",paddings:[0,0],stop_gradient:[false],strides:[1,1]} : (tensor<-1x2x5x5xf32>, tensor<4x1x2x2xf32>) -> tensor<-1x4x4x4xf32>
    (%8) = "pd_op.full_int_array" () {dtype:int64,place:Place(cpu),stop_gradient:[true],value:[1,-1,1,1]} : () -> tensor<4xi64>
    (%9) = "pd_op.reshape" (%4, %8) {stop_gradient:[false]} : (tensor<4xf32>, tensor<4xi64>) -> tensor<1x4x1x1xf32>
    (%10) = "pd_op.add" (%7, %9) {stop_gradient:[false]} : (tensor<-1x4x4x4xf32>, tensor<1x4x1x1xf32>) -> tensor<-1x4x4x4xf32>
    (%11, %12, %13, %14, %15, %16) = "pd_op.batch_norm_" (%10, %3, %2, <<NULL VALUE>>, %1) {data_format:"NCHW",epsilon:1e-05,is_test:true,momentum:0.9,stop_gradient:[false,false,false,false,false,false],trainable_statistics:false,use_global_stats:true} : (tensor<-1x4x4x4xf32>, tensor<4xf32>, tensor<4xf32>, <<NULL TYPE>>, tensor<4xf32>) -> tensor<-1x4x4x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<-1xu8>
    (%17) = "pd_op.full_int_array" () {dtype:int64,place:Place(cpu),stop_gradient:[true],value:[2,2]} : () -> tensor<2xi64>
    (%18) = "pd_op.pool2d" (%11, %17) {adaptive:false,ceil_mode:false,data_format:"NCHW",exclusive:true,global_pooling:false,padding_algorithm:"EXPLICIT",paddings:[0,0],pooling_type:"max",stop_gradient:[false],strides:[2,2]} : (tensor<-1x4x4x4xf32>, tensor<2xi64>) -> tensor<-1x4x2x2xf32>
    (%19) = "pd_op.full_int_array" () {dtype:int64,place:Place(cpu),stop_gradient:[true],value:[2]} : () -> tensor<1xi64>
    (%20) = "pd_op.unsqueeze" (%0, %19) {stop_gradient:[true]} : (tensor<1x1x3x3xf32>, tensor<1xi64>) -> tensor<1x1x1x3x3xf32>
    (%21) = "pd_op.full_int_array" () {dtype:int64,place:Place(cpu),stop_gradient:[true],value:[1,0,0,1,0,0]} : () -> tensor<6xi64>
    (%22) = "pd_op.pad3d" (%20, %21) {data_format:"NCDHW",mode:"reflect",pad_value:0,stop_gradient:[true]} : (tensor<1x1x1x3x3xf32>, tensor<6xi64>) -> tensor<1x1x1x4x4xf32>
    (%23) = "pd_op.full_int_array" () {dtype:int64,place:Place(cpu),stop_gradient:[true],value:[2]} : () -> tensor<1xi64>
    (%24) = "pd_op.squeeze" (%22, %23) {stop_gradient:[true]} : (tensor<1x1x1x4x4xf32>, tensor<1xi64>) -> tensor<1x1x4x4xf32>
    (%25) = "pd_op.bilinear_interp" (%24, <<NULL VALUE>>, <<NULL VALUE>>, <<NULL VALUE>>) {align_corners:false,align_mode:0,data_format:"NCHW",interp_method:"bilinear",out_d:-1,out_h:-1,out_w:-1,scale:[2,2],stop_gradient:[true]} : (tensor<1x1x4x4xf32>, <<NULL TYPE>>, <<NULL TYPE>>, <<NULL TYPE>>) -> tensor<1x1x8x8xf32>
    (%26) = "pd_op.fetch" (%18) {col:0,name:"fetch_name_0",persistable:[true],stop_gradient:[false]} : (tensor<-1x4x2x2xf32>) -> tensor<-1x4x2x2xf32>
    (%27) = "pd_op.fetch" (%25) {col:1,name:"fetch_name_1",persistable:[true],stop_gradient:[true]} : (tensor<1x1x8x8xf32>) -> tensor<1x1x8x8xf32>
}
